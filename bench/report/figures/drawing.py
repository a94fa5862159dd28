from dataclasses import dataclass


@dataclass(frozen=True)
class Drawing:
    heading: str
    caption: str
    svg: str  # one element, to stand inside a page
    pdf: bytes
