"""The record of how a study was run: its config, code, packages, data and hardware."""

import json
import platform
import subprocess
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from pydantic import TypeAdapter

import apm
from apm.config.model import RawConfig
from apm.datasets.metadata import DatasetMetadata
from apm.engine.build_fingerprint import get_package_versions
from apm.engine.code_fingerprint import CodeIndex
from apm.engine.plan import MethodCode
from apm.utils.paths import WORKFLOW_ROOT
from apm.utils.redaction import redact_settings, strip_local_directories


@dataclass(frozen=True)
class Hardware:
    processor: str
    core_count: int | None
    memory_gib: float
    system: str


@dataclass(frozen=True)
class Provenance:
    config: RawConfig  # without credentials and local directories
    version: str
    commit: str | None
    package_versions: dict[str, str]
    data_hashes: dict[str, dict[str, str]]  # by data set name, and then by file
    hardware: Hardware
    method_codes: Mapping[str, MethodCode]  # by the methods' names in the config

    def write(self, path: Path) -> None:
        content = {
            "config": self.config,
            "code": {"version": self.version, "commit": self.commit},
            "methods": {name: _encode_code(code) for name, code in self.method_codes.items()},
            "packages": self.package_versions,
            "data": self.data_hashes,
            "hardware": {
                "processor": self.hardware.processor,
                "cores": self.hardware.core_count,
                "memory_gib": self.hardware.memory_gib,
                "system": self.hardware.system,
            },
        }
        path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def collect_provenance(
    config: RawConfig,
    metadata: Mapping[str, DatasetMetadata],
    method_codes: Mapping[str, MethodCode],
) -> Provenance:
    return Provenance(
        strip_local_directories(redact_settings(config)),
        apm.__version__,
        _find_commit(),
        {"python": platform.python_version()} | get_package_versions(CodeIndex(Path())),
        {name: item.file_hashes for name, item in metadata.items()},
        describe_hardware(),
        method_codes,
    )


def remove_local_paths(metadata: DatasetMetadata) -> DatasetMetadata:
    """Return the metadata as a report may show it."""
    adapter = TypeAdapter(DatasetMetadata)
    content = adapter.dump_python(metadata, exclude_unset=True)
    return adapter.validate_python(strip_local_directories(content))


def describe_hardware() -> Hardware:
    processor = platform.processor() or platform.machine()
    with suppress(OSError, StopIteration):  # Only Linux has the file, and only on x86 the line.
        lines = Path("/proc/cpuinfo").read_text().splitlines()
        processor = next(line for line in lines if line.startswith("model name")).split(": ")[1]
    return Hardware(
        processor,
        psutil.cpu_count(),
        round(psutil.virtual_memory().total / 2**30, 1),
        f"{platform.system()} {platform.machine()}",
    )


def _encode_code(code: MethodCode) -> dict[str, object]:
    content: dict[str, object] = {"code": code.digest, "checked": code.local_code is not None}
    if code.local_code:
        content["modules"] = dict(sorted(code.local_code.module_hashes.items()))
        content["packages"] = dict(sorted(code.local_code.package_versions.items()))
    return content


def _find_commit() -> str | None:
    with suppress(OSError, subprocess.CalledProcessError):
        if (WORKFLOW_ROOT / ".git").exists():
            command = ["git", "-C", str(WORKFLOW_ROOT), "describe", "--always", "--dirty"]
            return subprocess.check_output(command, text=True).strip()
    return None
