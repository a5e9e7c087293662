! Run with TILEBIND_NODE=aurora. It ends in a failure that has no `stat`, which must stop it.
program checks
    use, intrinsic :: iso_c_binding, only: c_associated
    use tilebind
    implicit none
    integer :: stat, found, sub_device
    type(tilebind_share), allocatable :: shares(:)
    type(tilebind_share) :: own
    type(tilebind_grant) :: grants(2)
    character(200) :: message
    character(40), parameter :: padded = "pvc:2x2"

    call require(tilebind_devices() == "", "no share before binding")
    call require(tilebind_device_count() == 12, "Aurora's tiles")
    call tilebind_set_device(5)
    call require(tilebind_get_device() == 5, "get after set")
    call require(tilebind_device_name() == "gpu2.1", "the chosen device's name")
    call require(tilebind_device_pci() == "0000:6c:00.0", "its card's address")
    found = tilebind_device_number(sub_device)
    call require(found == 5 .and. sub_device == -1, "its number")
    call require(.not. c_associated(tilebind_device_level_zero(stat)), "no handle for a device of another node")
    call require(stat /= TILEBIND_OK, "and a status")
    call tilebind_set_device(12, stat, message)
    call require(stat == TILEBIND_BAD_INPUT .and. index(message, "12") > 0, "an index out of range")
    call tilebind_set_scaling(TILEBIND_IMPLICIT_SCALING, stat, message)
    call require(stat == TILEBIND_BAD_INPUT .and. index(message, "FLAT") > 0, "cards under FLAT")
    call require(tilebind_get_device() == 5, "failures keep the choice")

    call tilebind_plan(shares, options="--mem prefer-local")
    call require(size(shares) == 12 .and. shares(7)%devices == "gpu3.1" .and. shares(7)%cpus == "61-68", "a plan")
    call require(shares(7)%memory_policy == "prefer-local" .and. size(shares(7)%unset) == 0, "its memory")
    call require(any([(shares(7)%variables(found)%text == "ZE_AFFINITY_MASK=7", &
                       found=1, size(shares(7)%variables))]), "its variables")
    grants(1)%devices = "gpu0,gpu1"
    grants(2)%devices = "gpu2"
    grants(2)%cpus = "8-9"
    call tilebind_plan(shares, node="polaris", grants=grants)
    call require(shares(0)%devices == "gpu0,gpu1" .and. shares(1)%cpus == "8-9", "a plan from grants")
    call tilebind_plan(shares, 0, stat=stat)
    call require(stat == TILEBIND_BAD_INPUT .and. .not. allocated(shares), "a plan for no rank")

    call tilebind_bind_near("gpu7", node=padded, stat=stat, errmsg=message)
    call require(stat == TILEBIND_NOT_FOUND .and. index(message, "gpu7") > 0, "near a device that the node lacks")
    call tilebind_bind_near("gpu:3", node=padded)
    call require(tilebind_devices() == "gpu1.1", "near a device")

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
    call tilebind_set_device(3)
    found = tilebind_device_number(sub_device)
    call require(found == 1 .and. sub_device == 1, "a tile's number under COMPOSITE")
    found = tilebind_device_number(stat=stat)
    call require(stat == TILEBIND_BAD_INPUT .and. found == -1, "which one number cannot give")
    own = tilebind_own_share()
    call require(own%rank == 1 .and. own%cpus == tilebind_cpus(), "the rank's whole share")

    call tilebind_bind("--per card --see job", padded, rank=1, ranks=2)
    call require(tilebind_device_count() == 4, "the scaling outlasts a binding")
    call require(tilebind_get_device() == 3, "and so does the device that was set")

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
