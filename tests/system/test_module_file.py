"""The module file, under both module systems."""

import shutil

import pytest
from installs import install, tool_folder
from support import execute

MODULES = tool_folder("TILEBIND_TEST_MODULES")
pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not MODULES, reason="needs Lmod and Environment Modules, which ./dev test --slow sets up"),
    pytest.mark.parametrize("command", ["lmod/lmod/lmod/libexec/lmod", "tcl/bin/modulecmd"]),
]


def with_module(command, path, script, status=0):
    interpreter = MODULES / command.split("/")[0] / "bin"
    define = f'PATH={interpreter}:$PATH; module() {{ eval "$({MODULES / command} bash "$@")"; }}'
    return execute("bash", "-c", f"{define}\n{script}", env={"MODULEPATH": path}, status=status)


def test_a_moved_installation_loads_through_a_link(command, tmp_path):
    prefix = install(tmp_path / "first").rename(tmp_path / "moved")
    [installed] = prefix.glob("share/modulefiles/tilebind/*")
    (tmp_path / "modules/tilebind").mkdir(parents=True)
    (tmp_path / "modules/tilebind" / installed.name).symlink_to(installed)
    script = """module load tilebind; type -P tilebind; pkg-config --modversion tilebind
        module unload tilebind; [[ ! $(type -P tilebind) && ! $TILEBIND_ROOT ]]"""
    for path in (prefix / "share/modulefiles", tmp_path / "modules"):
        assert with_module(command, path, script).stdout.split() == [f"{prefix}/bin/tilebind", installed.name]


def test_a_copy_says_what_is_wrong(command, tmp_path):
    shutil.copytree(install(tmp_path / "prefix") / "share/modulefiles", tmp_path / "site/share/modules")
    result = with_module(command, tmp_path / "site/share/modules", "module load tilebind; type -P tilebind", status=1)
    assert "link" in result.stderr
