import pytest

from tests.runtime.rig import Rig


@pytest.fixture(scope="session")
def straight(tmp_path_factory):
    """The bits of the study when one thread computes it, unsliced and uninterrupted."""
    rig = Rig(tmp_path_factory.mktemp("straight"))
    rig.run_here()
    return rig.bits()


@pytest.fixture
def rig(tmp_path, straight):
    """It comes after `straight`, which fills the compile cache."""
    return Rig(tmp_path)
