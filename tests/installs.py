"""Installations of the product, and programs built against them."""

import os
import tarfile
from pathlib import Path

from support import BUILD, execute


def install(prefix):
    execute("cmake", "--install", BUILD, "--prefix", prefix)
    return prefix


def unpack(archive, folder):
    with tarfile.open(archive) as opened:
        opened.extractall(folder)
    return next(folder.iterdir())


def libdir(prefix):
    return next(prefix.glob("**/libtilebind.so")).parent


def pkg_config(prefix, *questions):
    env = {"PKG_CONFIG_PATH": libdir(prefix) / "pkgconfig"}
    return execute("pkg-config", *questions, "tilebind", env=env).stdout.split()


def tool_folder(variable):
    """Where ./dev put a tool, if it did."""
    return Path(os.environ[variable]) if variable in os.environ else None
