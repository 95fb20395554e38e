"""The rules that `./dev lint` holds the source to do reject what breaks them."""
import pathlib
import shutil
import subprocess

import pytest

from support import parts
from support.process import run

ROOT = pathlib.Path(__file__).parents[2]


@pytest.fixture
def source(tmp_path):
    for name in "agent", "cgroups", "procfs":
        shutil.copytree(ROOT / name, tmp_path / name)
    run(ROOT / "agent/check-includes", tmp_path)
    return tmp_path


@pytest.mark.parametrize("folder, header", [
    ("agent/node/views", '"procfs/parse.h"'), ("agent/model", "<cgroups/usage.h>"),
    ("agent/net", '"agent/kube/json.h"'), ("agent/node/sampling", '"../collectors/host.h"'),
    ("agent/node/collectors/disk", '"agent/node/runtime/queries.h"'),
    ("agent/commands/check", '"agent/node/sampler.h"'),
    ("agent/cluster/metrics", '"agent/node/push/pusher.h"'),
    ("agent/commands/top", '"agent/cluster/apiserver.h"'), ("procfs", '"agent/base/log.h"')])
def test_a_wrong_include_is_named(source, folder, header):
    (source / folder / "new.cc").write_text(f"#include {header}\n")
    assert "may use only" in run(ROOT / "agent/check-includes", source, status=1)


@pytest.mark.parametrize("folder, used", [
    ("cluster", "node/push"), ("commands", "node/views"), ("history", "commands")])
def test_no_rule_may_let_a_program_be_used(source, folder, used):
    rules = source / "agent/CMakeLists.txt"
    rules.write_text(rules.read_text().replace(f"({folder} USES", f"({folder} USES {used}"))
    assert "another program" in run(ROOT / "agent/check-includes", source, status=1)


@pytest.mark.parametrize("code, complaint", [
    ("""#include "agent/base/mutex.h"
        struct Shared {
          int Read() const { return value; }
          cristat::Mutex mutex;
          int value ABSL_GUARDED_BY(mutex) = 0;
        };""", "requires holding mutex"),
    ("""#include "agent/node/collectors/probe.h"
        namespace {
        struct Misspelt : cristat::Probe<int, int> { bool RefreshLimit() { return true; } };
        }""", "unused member function")],
    ids=["unguarded", "misspelt-hook"])
def test_clang_rejects(tmp_path, code, complaint):
    (tmp_path / "new.cc").write_text(code)
    result = subprocess.run(
        [parts.program("clang-tidy-22", "clang-tidy-22"), f"--config-file={ROOT}/.clang-tidy",
         tmp_path / "new.cc", "--", "-std=c++20", f"-I{ROOT}"], capture_output=True, text=True)
    assert result.returncode != 0 and complaint in result.stdout
