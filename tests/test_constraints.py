"""The pinned packages install on every Python that zeroclaw says it runs on."""

from importlib.metadata import distributions
from pathlib import Path

import pytest
from packaging.specifiers import SpecifierSet

PINS = (Path(__file__).parents[1] / "constraints.txt").read_text().split()


@pytest.mark.parametrize("python", ["3.11.0", "3.14.0"])
def test_no_pin_refuses_a_supported_python(python):
    """Debian 12 has 3.11.2, and a package may ask for a later patch release."""
    installed = [package.metadata for package in distributions()]
    needs = {f"{about['Name']}=={about['Version']}": about.get("Requires-Python", "") for about in installed}
    pinned = needs.keys() & PINS
    assert pinned
    assert [pin for pin in pinned if python not in SpecifierSet(needs[pin])] == []
