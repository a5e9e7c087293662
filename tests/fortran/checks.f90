! Run with TILEBIND_NODE=aurora. It ends in a failure that has no `stat`, which must stop it.
program checks
    use tilebind
    implicit none
    integer :: stat, found
    character(200) :: message
    character(40), parameter :: padded = "pvc:2x2"

    call require(tilebind_devices() == "", "no share before binding")
    call require(tilebind_device_count() == 12, "Aurora's tiles")
    call tilebind_set_device(5)
    call require(tilebind_get_device() == 5, "get after set")
    call require(tilebind_device_name() == "gpu2.1", "the chosen device's name")
    call tilebind_set_device(12, stat, message)
    call require(stat == TILEBIND_BAD_INPUT .and. index(message, "12") > 0, "an index out of range")
    call tilebind_set_scaling(TILEBIND_IMPLICIT_SCALING, stat, message)
    call require(stat == TILEBIND_BAD_INPUT .and. index(message, "FLAT") > 0, "cards under FLAT")
    call require(tilebind_get_device() == 5, "failures keep the choice")

    call tilebind_bind("--per crad", stat=stat, errmsg=message)
    call require(stat == TILEBIND_BAD_INPUT .and. index(message, "crad") > 0, "a bad option")
    call tilebind_bind("--per card --see job", padded, rank=1, ranks=2, stat=stat)
    call require(stat == TILEBIND_OK .and. tilebind_devices() == "gpu1", "the rank's card")
    call require(len(tilebind_cpus()) > 0 .and. len(tilebind_nic()) == 0, "CPUs, and no NIC on this node")
    call require(tilebind_device_count() == 2, "the job's cards")
    found = tilebind_get_device(stat)
    call require(stat == TILEBIND_OK .and. found == 1, "the rank's index among them")
    call tilebind_set_scaling(TILEBIND_EXPLICIT_SCALING)
    call require(tilebind_device_count() == 4, "their tiles")

    print "(a)", "checked"
    call tilebind_set_device(99)
    print "(a)", "not stopped"

contains

    subroutine require(holds, what)
        logical, intent(in) :: holds
        character(*), intent(in) :: what
        if (.not. holds) print "(2a)", "wrong: ", what
    end subroutine

end program
