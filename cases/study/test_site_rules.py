"""`--only` and `--forbid`, on the nine-line feeder."""

import pytest

import pmubench as pb
from pmubench.study.site_rules import forbidden_sensors

SPUR = {"s1", "meter@s1", "recloser@spur"}


@pytest.mark.parametrize(
    ("rules", "barred"),
    [
        ({"only": ["Three-Phase"]}, SPUR),
        ({"forbid": ["a1"]}, {"a1", "meter@a1", "recloser@a2"}),  # the bus, of which line a2 leaves
        ({"forbid": ["pmu@a1", "fci@b2"]}, {"a1", "fci@b2"}),
        ({"forbid": ["spur"]}, {"recloser@spur"}),
        ({"forbid": ["s?", "sp*"]}, SPUR),
        ({"forbid": ["fci@t*"]}, {"fci@t1", "fci@t2"}),
        ({"only": ["three-phase"], "owned": ["s1"]}, SPUR - {"s1"}),
    ],
)
def test_a_rule_bars_just_these(star, rules, barred):
    assert set(forbidden_sensors(star, **rules)) == barred


def test_listed_sites_add_up_and_three_phase_narrows_them(star):
    everything = set(forbidden_sensors(star, forbid=["*"]))
    assert not any(name.startswith("fci@") for name in everything)
    allowed = everything - set(forbidden_sensors(star, only=["c2, s1", "recloser@t*", "three-phase"]))
    assert allowed == {"c2", "meter@c2", "recloser@t1", "recloser@t2"}


@pytest.mark.parametrize(
    ("rules", "hint"),
    [
        ({"only": ["x*"]}, "matches no site"),
        ({"only": ["a3"]}, "Unknown bus"),
        ({"only": [""]}, "empty list"),
        ({"only": ["fci@t1"]}, "any line"),
        ({"forbid": ["relay@t*"]}, "kind of sensor"),
    ],
)
def test_a_mistyped_rule_is_refused(star, rules, hint):
    with pytest.raises(pb.InputError, match=hint):
        forbidden_sensors(star, **rules)
