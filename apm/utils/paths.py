"""The paths of the files that are installed with the package."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parents[1]
# A wheel has the Snakefile and its directories inside the package; a checkout has them beside it.
_BUNDLED_DIRECTORY = PACKAGE_DIRECTORY / "bundled"
WORKFLOW_ROOT = _BUNDLED_DIRECTORY if _BUNDLED_DIRECTORY.is_dir() else PACKAGE_DIRECTORY.parent

SNAKEFILE = WORKFLOW_ROOT / "Snakefile"
DEFAULT_CONFIG_PATH = WORKFLOW_ROOT / "config" / "config.yaml"
DATASETS_CONFIG_PATH = WORKFLOW_ROOT / "config" / "datasets.yaml"
PUBLISHED_DIRECTORY = WORKFLOW_ROOT / "config" / "published"
REFERENCE_DIRECTORY = WORKFLOW_ROOT / "results" / "reference"


def list_files(path: Path) -> list[Path]:
    """Return `[path]` for a file, or all files below a directory, such as a Parquet data set."""
    return sorted(filter(Path.is_file, path.rglob("*"))) if path.is_dir() else [path]
