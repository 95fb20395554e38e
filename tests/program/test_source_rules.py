"""The rules that `./dev lint` holds the source to do reject what breaks them."""
import pathlib
import shutil
import subprocess

import pytest

from support import parts
from support.process import run

ROOT = pathlib.Path(__file__).parents[2]


@pytest.mark.parametrize("folder, header", [
    ("agent/views", '"procfs/parse.h"'), ("agent/model", "<cgroups/usage.h>"),
    ("agent/net", '"agent/kube/user.h"'), ("agent/sampling", '"../collectors/host.h"'),
    ("agent/collectors/disk", '"agent/runtime/client.h"'), ("procfs", '"agent/base/log.h"')])
def test_a_wrong_include_is_named(tmp_path, folder, header):
    for name in "agent", "cgroups", "procfs":
        shutil.copytree(ROOT / name, tmp_path / name)
    run(ROOT / "tests/check-includes", tmp_path)
    (tmp_path / folder / "new.cc").write_text(f"#include {header}\n")
    assert "may use only" in run(ROOT / "tests/check-includes", tmp_path, status=1)


@pytest.mark.parametrize("code, complaint", [
    ("""#include "agent/base/mutex.h"
        struct Shared {
          int Read() const { return value; }
          cristat::Mutex mutex;
          int value ABSL_GUARDED_BY(mutex) = 0;
        };""", "requires holding mutex"),
    ("""#include "agent/collectors/probe.h"
        namespace {
        struct Misspelt : cristat::Probe<int, int> { bool RefreshLimit() { return true; } };
        }""", "unused member function"),
    ("""#include "agent/record/members.h"
        struct Fans { int speed; int count; };
        BOOST_DESCRIBE_STRUCT(Fans, (), (speed))
        void Store() { cristat::record::ForEachMember<Fans>([](auto) {}); }""", "does not list")],
    ids=["unguarded", "misspelt-hook", "unlisted-member"])
def test_clang_rejects(tmp_path, code, complaint):
    (tmp_path / "new.cc").write_text(code)
    result = subprocess.run(
        [parts.program("clang-tidy-22", "clang-tidy-22"), f"--config-file={ROOT}/.clang-tidy",
         tmp_path / "new.cc", "--", "-std=c++20", f"-I{ROOT}"], capture_output=True, text=True)
    assert result.returncode != 0 and complaint in result.stdout
