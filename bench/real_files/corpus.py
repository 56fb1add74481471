"""Downloads the packages of packages.toml, and draws kernel files from them."""

import random
import re
import tarfile
import tomllib
import urllib.parse
import urllib.request
import zipfile
from dataclasses import dataclass
from pathlib import Path

INDEX = "https://pypi.org/simple/"
SOURCE = re.compile(r"\.(cu|cuh|h|hh|hpp|hxx|inl|inc|cuinc|def)$|/include/|/Eigen/")


@dataclass(frozen=True)
class KernelFile:
    package: str
    path: Path
    flags: tuple[str, ...]  # with the include folders


def fetch(package: str, file_name: str, folder: Path, kept: re.Pattern[str] = SOURCE) -> None:
    """Unpacks the sources and headers of one release. None of its code is run."""
    page = f"{INDEX}{package}/"
    with urllib.request.urlopen(page) as reply:
        links = re.findall(r'href="([^"]+)"', reply.read().decode())
    link = next(link for link in links if link.split("#")[0].endswith(file_name))
    archive, _ = urllib.request.urlretrieve(urllib.parse.urljoin(page, link))
    unpacking = folder.with_suffix(".partial")
    if file_name.endswith(".whl"):
        with zipfile.ZipFile(archive) as wheel:
            wheel.extractall(unpacking, [name for name in wheel.namelist() if kept.search(name)])
    else:
        with tarfile.open(archive) as tar:
            wanted = [member for member in tar if member.isfile() and kept.search(member.name)]
            tar.extractall(unpacking, wanted, filter="data")
    urllib.request.urlcleanup()
    unpacking.rename(folder)


def draw(packages_file: Path, work: Path, count: int, seed: int) -> list[KernelFile]:
    """Takes from each package in turn, so that the largest do not fill the sample."""
    chance = random.Random(seed)
    packages = tomllib.loads(packages_file.read_text())
    for name, package in packages.items():
        if not (work / name).exists():
            fetch(name, package["file"], work / name)
    piles = []
    for name, package in packages.items():
        if package.get("headers_only"):
            continue
        folders = [
            found.resolve()
            for pattern in package.get("include_dirs", [])
            for found in sorted((work / name).glob(pattern))
        ]
        flags = (*(f"-I{folder}" for folder in folders), *package.get("flags", []))
        paths = [
            path
            for path in sorted((work / name).rglob("*.cu"))
            if not any(part in str(path.relative_to(work)) for part in package.get("skip", []))
            and b"__global__" in path.read_bytes()
        ]
        chance.shuffle(paths)
        piles.append([KernelFile(name, path, flags) for path in paths])
    turns = range(max(map(len, piles)))
    return [pile[turn] for turn in turns for pile in piles if turn < len(pile)][:count]
