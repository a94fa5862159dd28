from methods import FeatureBias, Row, register_bias


@register_bias("length", title="Length-only")
class Length(FeatureBias):
    """Annotators write longer claims for some labels."""

    def features(self, row: Row) -> list[float]:
        return [len(row.claim.split()), len(row.evidence_text.split())]
