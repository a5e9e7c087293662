import os

from spack.package import *
from spack_repo.builtin.build_systems.cmake import CMakePackage


class Tilebind(CMakePackage):
    """Binds each rank to its GPU tile, with the nearest cores, memory and NIC.

    `./dev archive` fills in the version and the checksum. Keep the source archive in the folder of this file.
    """

    url = f"file://{os.path.dirname(os.path.abspath(__file__))}/tilebind-@VERSION@.tar.gz"

    license("Apache-2.0")

    version("@VERSION@", sha256="@SHA256@")

    variant("sycl", default=False, description="Build the module that asks the SYCL runtime")
    variant("slurm", default=False, description="Build the Slurm plugin")

    depends_on("c", type="build")
    depends_on("cxx", type="build")
    depends_on("cmake@3.25:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("cli11@2.1:", type="build")
    depends_on("fmt@9:", type="build")
    depends_on("nlohmann-json@3.11:", type="build")
    depends_on("hwloc@2.9:2")
    depends_on("intel-oneapi-compilers@2025.3:", when="+sycl")
    depends_on("slurm", type="build", when="+slurm")
    conflicts("%gcc@:11", msg="tilebind needs C++20")

    def cmake_args(self) -> list[str]:
        arguments = [
            self.define_from_variant("TILEBIND_SYCL", "sycl"),
            self.define_from_variant("TILEBIND_SPANK", "slurm"),
        ]
        if self.spec.satisfies("+sycl"):
            arguments.append(self.define("DPCPP_ROOT", self["intel-oneapi-compilers"].component_prefix))
        return arguments
