import pytest

from tasks.rows import Row, hold_out
from tasks.words import words


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("राजा गया", "राजी गयी"),
        ("ข้าว", "ขาว"),
        ("கல்", "கால்"),
        ("It was -3 outside", "It was 3 outside"),
        ("a change of (\N{EN DASH}.5)", "a change of (.5)"),
        ("x < 3", "x > 3"),
        ("$5", "€5"),
        ("up 5%", "up 5"),
        ("C++", "C#"),
        ("It was 👍", "It was 👎"),
    ],
)
def test_texts_that_mean_different_things_stay_apart(one, other):
    assert words(one) != words(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("`` The B-52 , 1950-1960 . ''", '"the b 52" (1950 - 1960)'),
        ("-3", "\N{MINUS SIGN}3"),
        ("Zoe\u0308 paid $ 5", "ZOË paid $5!"),
        ("राजा गया।", "राजा  गया"),
    ],
)
def test_copies_of_a_text_have_the_same_words(one, other):
    assert words(one) == words(other)


def test_a_vowel_sign_splits_no_word():
    assert words("राजा गया").split() == ["राजा", "गया"]


def test_signs_move_no_row_of_a_split():
    def held(claim):
        rows = [Row(str(n), claim.format(n), (), n % 2, claim.format(n)) for n in range(50)]
        return [row.id for row in hold_out(rows, 0.2)[1]]

    assert held("It fell by -{}% to $4") == held("It fell by {} to 4")
