import pytest

import prodsys as ps
from prodsys.evolution.targets import Branching, Height, Light, Stability, Symmetry, Traits


def create_plant(word):
    return ps.LSystem(word, angle=90, steps=0)


@pytest.mark.parametrize(
    ("trait", "word", "expected"),
    [
        (Height, "FF[+F]F", 3),
        (Symmetry, "F[+F][-F]", 1),
        (Symmetry, "+F", 1 / 3),
        (Stability, "F[+F][-F]", 1),
        (Stability, "+(45)F", 0.5),
        (Stability, "&(45)F", 0.5),
        (Stability, "++F", 0),
        (Branching, "F[+F][-F]F[+F]F", 2),
        (Branching, "F[F][F]F", 0),
        (Light, "FF", 1),
        (Light, "[+(60)F][-(60)F]", 1),
        (Light, "[F][F(0.5)]", 1.4),  # the lower leaf is shaded at noon
    ],
)
def test_trait_value(trait, word, expected):
    assert trait()(create_plant(word)) == pytest.approx(expected)


def test_growth_below_the_root_lowers_light():
    assert Light()(create_plant("[F]++F")) < 0.1 * Light()(create_plant("F"))


def test_traits_are_objectives_in_the_order_given():
    traits = Traits("Branching", Height())
    assert traits.objective_names == ("branching", "height")
    assert traits(create_plant("FF[+F]F")) == (1, 3)
    assert len(Traits()(create_plant("F"))) == 5


def test_invalid_input_is_named():
    with pytest.raises(ps.ProdsysError, match="did you mean 'height'"):
        Traits("hight")
    with pytest.raises(ps.ProdsysError, match="unknown trait"):
        Traits(3)
    with pytest.raises(ps.EvaluationError, match="nothing is drawn"):
        Height()(create_plant("X"))
