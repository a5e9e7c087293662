! Each MPI rank binds itself, with no wrapper, and says what it has.
!   mpif90 $(pkg-config --variable=fortran_source tilebind) bind_ranks.f90 $(pkg-config --libs tilebind)
!   mpiexec -n 12 ./a.out
program bind_ranks
    use mpi
    use tilebind
    implicit none
    integer :: rank, device, devices, error

    ! First, since a GPU-aware MPI starts the driver, which reads its mask once.
    call tilebind_bind()
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)

    devices = tilebind_device_count()
    device = tilebind_get_device() ! For omp_set_default_device, cudaSetDevice or hipSetDevice.
    print "(a, i0, 3a, i0, a, i0, 2a)", "rank ", rank, ": ", tilebind_devices(), ", device ", device, " of ", devices, &
        ", CPUs ", tilebind_cpus()
    call MPI_Finalize(error)
end program
