"""Any text as LaTeX source that pdflatex compiles without a package."""

# ruff: noqa: RUF001

import re
import unicodedata
from itertools import groupby

from bench.report.table import Mark
from bench.wording import REPLACEMENT, printable

MARKS: dict[str, str] = {Mark.ONE_CLASS: r"\dagger", Mark.ORACLE: r"\ddagger", Mark.SEEN: r"\mathsection"}
MARKS |= {Mark.COLLAPSED: r"\mathparagraph", Mark.GROUP: r"\diamond", Mark.IDLE_HEAD: r"\emptyset"}
_MATH = (
    r"α\alpha β\beta γ\gamma δ\delta ε\varepsilon ϵ\epsilon ζ\zeta η\eta θ\theta ϑ\vartheta ι\iota κ\kappa λ\lambda "
    r"μ\mu ν\nu ξ\xi οo π\pi ρ\rho σ\sigma ς\varsigma τ\tau υ\upsilon φ\varphi ϕ\phi χ\chi ψ\psi ω\omega "
    r"Γ\Gamma Δ\Delta Θ\Theta Λ\Lambda Ξ\Xi Π\Pi Σ\Sigma Υ\Upsilon Φ\Phi Ψ\Psi Ω\Omega ℓ\ell "
    r"±\pm −- ×\times ÷\div ·\cdot ≤\leq ≥\geq ≠\neq ≈\approx ∼\sim ≡\equiv ∝\propto ∞\infty ∈\in ∑\sum ∏\prod "
    r"√\surd ∂\partial ∇\nabla ⊕\oplus ⊗\otimes ⊙\odot ∪\cup ∩\cap ¬\neg →\rightarrow ←\leftarrow ↑\uparrow "
    r"↓\downarrow ↔\leftrightarrow ⇒\Rightarrow ′\prime ★\star «\ll »\gg"
)
_SPELLINGS = (
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # after \\ they would be read as its arguments
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", REPLACEMENT: "?"}
    | {entry[0]: f"${entry[1:]}$" for entry in _MATH.split()}
    | dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧ", "ABEZHIKMNOPTX", strict=True))
    | {character: character for character in "ßæÆœŒøØłŁı¡¿–—‘’“”…•°£€¥©®™½¼¾"}  # every engine reads these
    | {mark: f"$^{command}$" for mark, command in MARKS.items()}
)
_ACCENTS = dict(
    zip("\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0323\u0327", "`'^~=u.\"rHvdc", strict=True)
)
_SCRIPTS = {"<super>": r"\textsuperscript{%s}", "<sub>": r"\textsubscript{%s}"}


def escape(text: str) -> str:
    text = unicodedata.normalize("NFC", printable(" ".join(text.split())))
    parts = []
    for lacking, run in groupby(text, key=lambda character: _spelling(character) is None):
        letters = "".join(run)
        parts.append(_by_engine(letters) if lacking else "".join(filter(None, map(_spelling, letters))))
    return re.sub("-(?=-)", "-{}", "".join(parts))  # two hyphens would print as a dash


def _spelling(character: str) -> str | None:
    """Return None if pdflatex has no such letter."""
    if character in _SPELLINGS or character.isascii():
        return _SPELLINGS.get(character, character)
    kind = unicodedata.decomposition(character).partition(" ")[0]
    if not kind:
        return None
    spelled = ""
    for part in unicodedata.normalize("NFKD", character):
        if part in _ACCENTS and spelled:
            spelled = f"\\{_ACCENTS[part]}{{{spelled}}}"
        elif (letter := _spelling(part)) is not None:
            spelled += letter
        else:
            return None
    return _SCRIPTS.get(kind, "%s") % spelled


def _by_engine(letters: str) -> str:
    """XeLaTeX and LuaLaTeX get the letters, and pdflatex their code points."""
    codes = " ".join(f"U+{ord(letter):04X}" for letter in letters)
    return rf"{{\ifdefined\Umathcode{{}}{letters}\else[{codes}]\fi}}"
