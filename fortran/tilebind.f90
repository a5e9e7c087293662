! tilebind for Fortran 2008. Compile this file with your program, and link with -ltilebind.
!
! A call that fails sets `stat` to one of the statuses below and `errmsg` to the cause. Without `stat` it prints the
! cause and stops the program, as `allocate` does. Devices count from 0, as in OpenMP, CUDA and HIP.
! Make the first call from one thread.
module tilebind
    use, intrinsic :: iso_c_binding
    use, intrinsic :: iso_fortran_env, only: error_unit
    implicit none
    private
    public :: tilebind_bind, tilebind_devices, tilebind_cpus, tilebind_nic, tilebind_set_scaling
    public :: tilebind_device_count, tilebind_set_device, tilebind_get_device, tilebind_device_name
    public :: tilebind_device_uuid, tilebind_device_pci, tilebind_device_level_zero, tilebind_device_number
    public :: tilebind_bind_near, tilebind_own_share, tilebind_plan
    public :: tilebind_bind_among, tilebind_decline ! For the module tilebind_mpi.

    integer, parameter, public :: TILEBIND_OK = 0, TILEBIND_BAD_INPUT = 1, TILEBIND_NOT_FOUND = 2, &
                                  TILEBIND_UNAVAILABLE = 3, TILEBIND_FAILED = 4
    integer, parameter, public :: TILEBIND_EXPLICIT_SCALING = 0, TILEBIND_IMPLICIT_SCALING = 1

    type, public :: tilebind_text
        character(:), allocatable :: text
    end type

    ! One rank's part of the node. The lists are such as "gpu0.1" and "1-8", and empty where the rank has none.
    type, public :: tilebind_share
        integer :: rank = -1
        character(:), allocatable :: devices, cpus, ccl_cpus, memory, memory_policy, nics
        type(tilebind_text), allocatable :: variables(:) ! Each is "NAME=value".
        type(tilebind_text), allocatable :: unset(:)
    end type

    ! What one rank was given before tilebind ran. A list that is not allocated stands for all that the job has.
    type, public :: tilebind_grant
        character(:), allocatable :: devices, cpus, pinned
    end type

    ! The last binding's plan and node, and the choice among the devices that it shows.
    type(c_ptr), save :: plan = c_null_ptr, choice = c_null_ptr
    character(:), allocatable, save :: bound_node
    type(c_ptr), save :: live_view = c_null_ptr ! Of that node, once a call has needed the drivers.
    ! What that choice counts, and whether the program has said so.
    integer(c_int), save :: scaling = TILEBIND_EXPLICIT_SCALING
    logical, save :: is_scaling_set = .false.

    interface
        integer(c_size_t) function c_strlen(text) bind(c, name="strlen")
            import
            type(c_ptr), value :: text
        end function
        type(c_ptr) function c_last_error() bind(c, name="tilebind_last_error")
            import
        end function
        integer(c_int) function c_request_create(request) bind(c, name="tilebind_request_create")
            import
            type(c_ptr), intent(inout) :: request
        end function
        integer(c_int) function c_request_parse(request, options) bind(c, name="tilebind_request_parse")
            import
            type(c_ptr), value :: request
            character(kind=c_char), intent(in) :: options(*)
        end function
        subroutine c_request_free(request) bind(c, name="tilebind_request_free")
            import
            type(c_ptr), value :: request
        end subroutine
        integer(c_int) function c_bind(node, request, rank, ranks, plan) bind(c, name="tilebind_bind")
            import
            character(kind=c_char), intent(in) :: node(*)
            type(c_ptr), value :: request
            integer(c_int), value :: rank, ranks
            type(c_ptr), intent(inout) :: plan
        end function
        integer(c_int) function c_bind_near(node, request, device, plan) bind(c, name="tilebind_bind_near")
            import
            character(kind=c_char), intent(in) :: node(*)
            type(c_ptr), value :: request
            character(kind=c_char), intent(in) :: device(*)
            type(c_ptr), intent(inout) :: plan
        end function
        integer(c_int) function c_bind_among(node, request, rank, ranks, spans_job, allgather, context, plan) &
            bind(c, name="tilebind_bind_among")
            import
            character(kind=c_char), intent(in) :: node(*)
            type(c_ptr), value :: request
            integer(c_int), value :: rank, ranks, spans_job
            type(c_funptr), value :: allgather
            type(c_ptr), value :: context
            type(c_ptr), intent(inout) :: plan
        end function
        integer(c_int) function c_decline(reason, ranks, allgather, context) bind(c, name="tilebind_decline")
            import
            character(kind=c_char), intent(in) :: reason(*)
            integer(c_int), value :: ranks
            type(c_funptr), value :: allgather
            type(c_ptr), value :: context
        end function
        integer(c_int) function c_plan_create(node, request, ranks, plan) bind(c, name="tilebind_plan_create")
            import
            character(kind=c_char), intent(in) :: node(*)
            type(c_ptr), value :: request
            integer(c_int), value :: ranks
            type(c_ptr), intent(inout) :: plan
        end function
        integer(c_int) function c_plan_from_grants(node, request, grants, ranks, plan) &
            bind(c, name="tilebind_plan_from_grants")
            import
            character(kind=c_char), intent(in) :: node(*)
            type(c_ptr), value :: request
            type(c_ptr), intent(in) :: grants(*)
            integer(c_int), value :: ranks
            type(c_ptr), intent(inout) :: plan
        end function
        integer(c_int) function c_plan_size(plan) bind(c, name="tilebind_plan_size")
            import
            type(c_ptr), value :: plan
        end function
        type(c_ptr) function c_plan_share(plan, index) bind(c, name="tilebind_plan_share")
            import
            type(c_ptr), value :: plan
            integer(c_int), value :: index
        end function
        type(c_ptr) function c_plan_note(plan, index) bind(c, name="tilebind_plan_note")
            import
            type(c_ptr), value :: plan
            integer(c_int), value :: index
        end function
        subroutine c_plan_free(plan) bind(c, name="tilebind_plan_free")
            import
            type(c_ptr), value :: plan
        end subroutine
        type(c_ptr) function c_share_devices(share) bind(c, name="tilebind_share_devices")
            import
            type(c_ptr), value :: share
        end function
        type(c_ptr) function c_share_cpus(share) bind(c, name="tilebind_share_cpus")
            import
            type(c_ptr), value :: share
        end function
        type(c_ptr) function c_share_nic(share) bind(c, name="tilebind_share_nic")
            import
            type(c_ptr), value :: share
        end function
        integer(c_int) function c_share_rank(share) bind(c, name="tilebind_share_rank")
            import
            type(c_ptr), value :: share
        end function
        type(c_ptr) function c_share_ccl_cpus(share) bind(c, name="tilebind_share_ccl_cpus")
            import
            type(c_ptr), value :: share
        end function
        type(c_ptr) function c_share_memory(share) bind(c, name="tilebind_share_memory")
            import
            type(c_ptr), value :: share
        end function
        type(c_ptr) function c_share_memory_policy(share) bind(c, name="tilebind_share_memory_policy")
            import
            type(c_ptr), value :: share
        end function
        type(c_ptr) function c_share_nics(share) bind(c, name="tilebind_share_nics")
            import
            type(c_ptr), value :: share
        end function
        type(c_ptr) function c_share_variable(share, index) bind(c, name="tilebind_share_variable")
            import
            type(c_ptr), value :: share
            integer(c_int), value :: index
        end function
        type(c_ptr) function c_share_unset_variable(share, index) bind(c, name="tilebind_share_unset_variable")
            import
            type(c_ptr), value :: share
            integer(c_int), value :: index
        end function
        integer(c_int) function c_view_live(node, view) bind(c, name="tilebind_view_live")
            import
            character(kind=c_char), intent(in) :: node(*)
            type(c_ptr), intent(inout) :: view
        end function
        integer(c_int) function c_view_predict(node, view) bind(c, name="tilebind_view_predict")
            import
            character(kind=c_char), intent(in) :: node(*)
            type(c_ptr), intent(inout) :: view
        end function
        subroutine c_view_free(view) bind(c, name="tilebind_view_free")
            import
            type(c_ptr), value :: view
        end subroutine
        integer(c_int) function c_view_scaling(view) bind(c, name="tilebind_view_scaling")
            import
            type(c_ptr), value :: view
        end function
        integer(c_int) function c_choice_create(view, scaling, choice) bind(c, name="tilebind_choice_create")
            import
            type(c_ptr), value :: view
            integer(c_int), value :: scaling
            type(c_ptr), intent(inout) :: choice
        end function
        integer(c_int) function c_choice_count(choice) bind(c, name="tilebind_choice_count")
            import
            type(c_ptr), value :: choice
        end function
        integer(c_int) function c_choice_set(choice, index) bind(c, name="tilebind_choice_set")
            import
            type(c_ptr), value :: choice
            integer(c_int), value :: index
        end function
        integer(c_int) function c_choice_get(choice, index) bind(c, name="tilebind_choice_get")
            import
            type(c_ptr), value :: choice
            integer(c_int), intent(inout) :: index
        end function
        integer(c_int) function c_choice_device(choice, device) bind(c, name="tilebind_choice_device")
            import
            type(c_ptr), value :: choice
            type(c_ptr), intent(inout) :: device
        end function
        subroutine c_choice_free(choice) bind(c, name="tilebind_choice_free")
            import
            type(c_ptr), value :: choice
        end subroutine
        type(c_ptr) function c_device_name(device) bind(c, name="tilebind_device_name")
            import
            type(c_ptr), value :: device
        end function
        integer(c_int) function c_find_device(view, name, device) bind(c, name="tilebind_find_device")
            import
            type(c_ptr), value :: view
            character(kind=c_char), intent(in) :: name(*)
            type(c_ptr), intent(inout) :: device
        end function
        type(c_ptr) function c_device_uuid(device) bind(c, name="tilebind_device_uuid")
            import
            type(c_ptr), value :: device
        end function
        type(c_ptr) function c_device_pci(device) bind(c, name="tilebind_device_pci")
            import
            type(c_ptr), value :: device
        end function
        integer(c_int) function c_device_level_zero(device, handle) bind(c, name="tilebind_device_level_zero")
            import
            type(c_ptr), value :: device
            type(c_ptr), intent(inout) :: handle
        end function
        integer(c_int) function c_device_number(device, sub_device, number) bind(c, name="tilebind_device_number")
            import
            type(c_ptr), value :: device, sub_device
            integer(c_int), intent(inout) :: number
        end function
        subroutine c_device_free(device) bind(c, name="tilebind_device_free")
            import
            type(c_ptr), value :: device
        end subroutine
    end interface

contains

    ! Binds this process as `tilebind run` would, and prints its notes. Call it before MPI_Init and any use of a GPU.
    ! `options` are as on the command line: "--per card --smt". `rank` and `ranks` count on this node.
    subroutine tilebind_bind(options, node, rank, ranks, stat, errmsg)
        character(*), intent(in), optional :: options, node
        integer, intent(in), optional :: rank, ranks
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(c_ptr) :: request, made
        integer(c_int) :: status

        made = c_null_ptr
        status = make_request(options, request)
        if (status == TILEBIND_OK) status = c_bind(c_text(node), request, c_number(rank), c_number(ranks), made)
        call c_request_free(request)
        call conclude(status, stat, errmsg)
        if (status /= TILEBIND_OK) return
        call keep_plan(made)
        call follow_binding(node)
    end subroutine

    ! For a process that chooses its GPU itself: moves it to the granted cores local to `device`, which is any of a
    ! GPU's names. It needs no launcher, writes no mask and leaves the chosen device as it is.
    subroutine tilebind_bind_near(device, options, node, stat, errmsg)
        character(*), intent(in) :: device
        character(*), intent(in), optional :: options, node
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(c_ptr) :: request, made
        integer(c_int) :: status

        made = c_null_ptr
        status = make_request(options, request)
        if (status == TILEBIND_OK) status = c_bind_near(c_text(node), request, c_text(device), made)
        call c_request_free(request)
        call conclude(status, stat, errmsg)
        if (status == TILEBIND_OK) call keep_plan(made)
    end subroutine

    ! As in tilebind.h.
    subroutine tilebind_bind_among(rank, ranks, spans_job, allgather, context, options, node, stat, errmsg)
        integer, intent(in) :: rank, ranks
        logical, intent(in) :: spans_job
        type(c_funptr), value :: allgather
        type(c_ptr), value :: context
        character(*), intent(in), optional :: options, node
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(c_ptr) :: request, made
        integer(c_int) :: status

        made = c_null_ptr
        if (make_request(options, request) == TILEBIND_OK) then
            status = c_bind_among(c_text(node), request, c_number(rank), c_number(ranks), &
                                  merge(1_c_int, 0_c_int, spans_job), allgather, context, made)
        else
            status = c_decline(c_text(text_at(c_last_error())), c_number(ranks), allgather, context)
        end if
        call c_request_free(request)
        call conclude(status, stat, errmsg)
        if (status /= TILEBIND_OK) return
        call keep_plan(made)
        call follow_binding(node)
    end subroutine

    ! Fails with this reason.
    subroutine tilebind_decline(reason, stat, errmsg)
        character(*), intent(in) :: reason
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call conclude(c_decline(c_text(reason), 0_c_int, c_null_funptr, c_null_ptr), stat, errmsg)
    end subroutine

    ! Every rank's share of a node, in `shares(0:)`. Give the number of ranks or a grant for each. With neither there
    ! is a rank for each device. It changes nothing, and prints the plan's notes.
    subroutine tilebind_plan(shares, ranks, options, node, grants, stat, errmsg)
        type(tilebind_share), allocatable, intent(out) :: shares(:)
        integer, intent(in), optional :: ranks
        character(*), intent(in), optional :: options, node
        type(tilebind_grant), intent(in), optional :: grants(:)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        type(c_ptr) :: request, made
        integer(c_int) :: status, rank

        if (present(grants) .and. present(ranks)) then
            call tilebind_decline("a plan has a rank for each grant, so give either ranks or grants", stat, errmsg)
            return
        end if
        made = c_null_ptr
        status = make_request(options, request)
        if (status == TILEBIND_OK .and. present(grants)) then
            status = plan_from_grants(c_text(node), request, grants, made)
        else if (status == TILEBIND_OK) then
            status = c_plan_create(c_text(node), request, c_number(ranks), made)
        end if
        call c_request_free(request)
        call conclude(status, stat, errmsg)
        if (status /= TILEBIND_OK) return

        allocate (shares(0:c_plan_size(made) - 1))
        do rank = 0, c_plan_size(made) - 1_c_int
            call read_share(c_plan_share(made, rank), shares(rank))
        end do
        call say_notes(made)
        call c_plan_free(made)
    end subroutine

    ! All that the last binding gave this rank. Before one, its rank is -1 and its lists are empty.
    function tilebind_own_share() result(share)
        type(tilebind_share) :: share
        call read_share(c_plan_share(plan, 0_c_int), share)
    end function

    ! What tilebind_bind gave this rank, as lists such as "gpu0.1" and "1-8". Empty before it, and where there is none.
    function tilebind_devices() result(list)
        character(:), allocatable :: list
        list = text_at(c_share_devices(c_plan_share(plan, 0_c_int)))
    end function

    function tilebind_cpus() result(list)
        character(:), allocatable :: list
        list = text_at(c_share_cpus(c_plan_share(plan, 0_c_int)))
    end function

    function tilebind_nic() result(name)
        character(:), allocatable :: name
        name = text_at(c_share_nic(c_plan_share(plan, 0_c_int)))
    end function

    ! Makes the calls below count tiles (explicit) or cards (implicit). Until then they count what the runtime lists.
    subroutine tilebind_set_scaling(wanted, stat, errmsg)
        integer, intent(in) :: wanted
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: status
        type(c_ptr) :: made

        made = c_null_ptr
        status = make_choice(int(wanted, c_int), made)
        call conclude(status, stat, errmsg)
        if (status /= TILEBIND_OK) return
        call forget_choice()
        choice = made
        is_scaling_set = .true.
    end subroutine

    ! The GPUs that this process sees. Starts no driver.
    integer function tilebind_device_count(stat, errmsg)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: status, found

        found = 0
        status = need_choice()
        if (status == TILEBIND_OK) found = c_choice_count(choice)
        if (found < 0) status = TILEBIND_BAD_INPUT
        call conclude(status, stat, errmsg)
        tilebind_device_count = max(0, int(found))
    end function

    subroutine tilebind_set_device(index, stat, errmsg)
        integer, intent(in) :: index
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: status

        status = need_choice()
        if (status == TILEBIND_OK) status = c_choice_set(choice, int(index, c_int))
        call conclude(status, stat, errmsg)
    end subroutine

    ! What tilebind_set_device chose; before that, the device that a binding or else the plan gives this rank.
    ! -1 on failure.
    integer function tilebind_get_device(stat, errmsg)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: status, index

        index = -1
        status = need_choice()
        if (status == TILEBIND_OK) status = c_choice_get(choice, index)
        call conclude(status, stat, errmsg)
        tilebind_get_device = int(index)
    end function

    ! That device's name, such as "gpu2.1". Empty on failure.
    function tilebind_device_name(stat, errmsg) result(name)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(:), allocatable :: name
        integer(c_int) :: status
        type(c_ptr) :: device

        status = chosen_device(device)
        call conclude(status, stat, errmsg)
        name = text_at(c_device_name(device))
        call c_device_free(device)
    end function

    ! The PCI address of that device's card. Empty on failure, and where the node has none.
    function tilebind_device_pci(stat, errmsg) result(address)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(:), allocatable :: address
        type(c_ptr) :: device

        call conclude(chosen_device(device), stat, errmsg)
        address = text_at(c_device_pci(device))
        call c_device_free(device)
    end function

    ! Its UUID in hexadecimal digits, or empty. Starts the GPU drivers where only they know it, as for Intel's GPUs.
    function tilebind_device_uuid(stat, errmsg) result(uuid)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        character(:), allocatable :: uuid
        integer(c_int) :: status
        type(c_ptr) :: device

        status = chosen_device(device)
        uuid = text_at(c_device_uuid(device))
        if (status == TILEBIND_OK .and. len(uuid) == 0) then
            status = make_live(device)
            uuid = text_at(c_device_uuid(device))
        end if
        call c_device_free(device)
        call conclude(status, stat, errmsg)
    end function

    ! Its ze_device_handle_t; null on failure. Starts the GPU drivers.
    type(c_ptr) function tilebind_device_level_zero(stat, errmsg) result(handle)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: status
        type(c_ptr) :: device

        handle = c_null_ptr
        status = chosen_device(device)
        if (status == TILEBIND_OK) status = make_live(device)
        if (status == TILEBIND_OK) status = c_device_level_zero(device, handle)
        call c_device_free(device)
        call conclude(status, stat, errmsg)
    end function

    ! Its number for omp_set_default_device, cudaSetDevice or hipSetDevice; -1 on failure. A tile under COMPOSITE has
    ! its card's number and needs `sub_device`, which gets its index there, and is otherwise -1.
    integer function tilebind_device_number(sub_device, stat, errmsg)
        integer, intent(out), optional :: sub_device, stat
        character(*), intent(inout), optional :: errmsg
        integer(c_int) :: status, number
        integer(c_int), target :: index
        type(c_ptr) :: device

        number = -1
        index = -1
        status = chosen_device(device)
        if (status == TILEBIND_OK) &
            status = c_device_number(device, merge(c_loc(index), c_null_ptr, present(sub_device)), number)
        call c_device_free(device)
        call conclude(status, stat, errmsg)
        if (present(sub_device)) sub_device = int(index)
        tilebind_device_number = int(number)
    end function

    integer(c_int) function chosen_device(device) result(status)
        type(c_ptr), intent(out) :: device

        device = c_null_ptr
        status = need_choice()
        if (status == TILEBIND_OK) status = c_choice_device(choice, device)
    end function

    ! Replaces a predicted device by the same one as the drivers show it, or by null.
    integer(c_int) function make_live(device) result(status)
        type(c_ptr), intent(inout) :: device
        type(c_ptr) :: found

        found = c_null_ptr
        status = TILEBIND_OK
        if (.not. c_associated(live_view)) status = c_view_live(bound_node, live_view)
        if (status == TILEBIND_OK) status = c_find_device(live_view, c_text(text_at(c_device_name(device))), found)
        call c_device_free(device)
        device = found
    end function

    integer(c_int) function make_request(options, request) result(status)
        character(*), intent(in), optional :: options
        type(c_ptr), intent(out) :: request

        request = c_null_ptr
        status = c_request_create(request)
        if (status == TILEBIND_OK) status = c_request_parse(request, c_text(options))
    end function

    integer(c_int) function plan_from_grants(node, request, grants, made) result(status)
        character(*), intent(in) :: node
        type(c_ptr), intent(in) :: request
        type(tilebind_grant), intent(in) :: grants(:)
        type(c_ptr), intent(inout) :: made
        type :: buffer
            character(kind=c_char), allocatable :: bytes(:)
        end type
        type(buffer), target :: buffers(3, size(grants))
        type(c_ptr) :: lists(3, size(grants)) ! An array of C's tilebind_grant.
        integer :: rank

        lists = c_null_ptr
        do rank = 1, size(grants)
            if (allocated(grants(rank)%devices)) call lend(1, grants(rank)%devices)
            if (allocated(grants(rank)%cpus)) call lend(2, grants(rank)%cpus)
            if (allocated(grants(rank)%pinned)) call lend(3, grants(rank)%pinned)
        end do
        status = c_plan_from_grants(node, request, lists, c_number(size(grants)), made)
    contains
        subroutine lend(field, list)
            integer, intent(in) :: field
            character(*), intent(in) :: list
            buffers(field, rank)%bytes = transfer(c_text(list), [c_null_char])
            lists(field, rank) = c_loc(buffers(field, rank)%bytes)
        end subroutine
    end function

    subroutine read_share(handle, share)
        type(c_ptr), intent(in) :: handle
        type(tilebind_share), intent(out) :: share

        share%rank = int(c_share_rank(handle))
        share%devices = text_at(c_share_devices(handle))
        share%cpus = text_at(c_share_cpus(handle))
        share%ccl_cpus = text_at(c_share_ccl_cpus(handle))
        share%memory = text_at(c_share_memory(handle))
        share%memory_policy = text_at(c_share_memory_policy(handle))
        share%nics = text_at(c_share_nics(handle))
        call read_texts(handle, c_share_variable, share%variables)
        call read_texts(handle, c_share_unset_variable, share%unset)
    end subroutine

    subroutine read_texts(handle, text_of, texts)
        type(c_ptr), intent(in) :: handle
        procedure(c_share_variable) :: text_of
        type(tilebind_text), allocatable, intent(out) :: texts(:)
        integer(c_int) :: count, index

        count = 0
        do while (c_associated(text_of(handle, count)))
            count = count + 1_c_int
        end do
        allocate (texts(count))
        do index = 1, count
            texts(index)%text = text_at(text_of(handle, index - 1_c_int))
        end do
    end subroutine

    subroutine say_notes(made)
        type(c_ptr), intent(in) :: made
        integer(c_int) :: note

        note = 0
        do while (c_associated(c_plan_note(made, note)))
            call say(text_at(c_plan_note(made, note)))
            note = note + 1_c_int
        end do
    end subroutine

    subroutine keep_plan(made)
        type(c_ptr), intent(in) :: made

        call c_plan_free(plan)
        plan = made
        call say_notes(plan)
    end subroutine

    ! The choice follows a binding by itself, unless that is for another node or makes the runtime list other things.
    subroutine follow_binding(node)
        character(*), intent(in), optional :: node

        if (c_associated(choice)) then
            if (bound_node /= c_text(node)) call forget_choice()
        end if
        bound_node = c_text(node)
        if (.not. c_associated(choice)) return
        if (wanted_scaling() /= scaling) call forget_choice()
    end subroutine

    integer(c_int) function predicted_view(view) result(status)
        type(c_ptr), intent(out) :: view

        if (.not. allocated(bound_node)) bound_node = c_text()
        view = c_null_ptr
        status = c_view_predict(bound_node, view)
    end function

    ! The program's or, without one, the scaling whose devices the runtime lists.
    integer(c_int) function wanted_scaling() result(wanted)
        type(c_ptr) :: view

        wanted = scaling
        if (is_scaling_set) return
        if (predicted_view(view) == TILEBIND_OK) wanted = c_view_scaling(view)
        call c_view_free(view)
    end function

    integer(c_int) function make_choice(wanted, made) result(status)
        integer(c_int), intent(in) :: wanted
        type(c_ptr), intent(inout) :: made
        type(c_ptr) :: view

        status = predicted_view(view)
        if (status == TILEBIND_OK) status = c_choice_create(view, wanted, made)
        if (status == TILEBIND_OK) scaling = wanted
        call c_view_free(view)
    end function

    integer(c_int) function need_choice() result(status)
        type(c_ptr) :: made

        status = TILEBIND_OK
        if (c_associated(choice)) return
        made = c_null_ptr
        status = make_choice(wanted_scaling(), made)
        choice = made
    end function

    subroutine forget_choice()
        call c_choice_free(choice)
        choice = c_null_ptr
        call c_view_free(live_view)
        live_view = c_null_ptr
    end subroutine

    subroutine conclude(status, stat, errmsg)
        integer(c_int), intent(in) :: status
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg

        if (present(stat)) stat = int(status)
        if (status == TILEBIND_OK) return
        if (present(errmsg)) errmsg = text_at(c_last_error())
        if (present(stat)) return
        call say(text_at(c_last_error()))
        error stop 1
    end subroutine

    subroutine say(message)
        character(*), intent(in) :: message
        write (error_unit, "(2a)") "tilebind: ", message
        flush (error_unit)
    end subroutine

    function c_text(text)
        character(*), intent(in), optional :: text
        character(:), allocatable :: c_text
        c_text = c_null_char
        if (present(text)) c_text = trim(text)//c_null_char
    end function

    integer(c_int) function c_number(number)
        integer, intent(in), optional :: number
        c_number = -1
        if (present(number)) c_number = int(number, c_int)
    end function

    function text_at(address) result(text)
        type(c_ptr), intent(in) :: address
        character(:), allocatable :: text
        character(kind=c_char), pointer :: characters(:)

        text = ""
        if (.not. c_associated(address)) return
        call c_f_pointer(address, characters, [c_strlen(address)])
        if (size(characters) > 0) text = transfer(characters, repeat(" ", size(characters)))
    end function

end module
