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

    integer, parameter, public :: TILEBIND_OK = 0, TILEBIND_BAD_INPUT = 1, TILEBIND_NOT_FOUND = 2, &
                                  TILEBIND_UNAVAILABLE = 3, TILEBIND_FAILED = 4
    integer, parameter, public :: TILEBIND_EXPLICIT_SCALING = 0, TILEBIND_IMPLICIT_SCALING = 1

    ! The last binding's plan and node, and the choice among the devices that it shows.
    type(c_ptr), save :: plan = c_null_ptr, choice = c_null_ptr
    character(:), allocatable, save :: bound_node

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
        integer(c_int) :: status, note

        request = c_null_ptr
        made = c_null_ptr
        status = c_request_create(request)
        if (status == TILEBIND_OK) status = c_request_parse(request, c_text(options))
        if (status == TILEBIND_OK) status = c_bind(c_text(node), request, c_number(rank), c_number(ranks), made)
        call c_request_free(request)
        call conclude(status, stat, errmsg)
        if (status /= TILEBIND_OK) return

        call c_plan_free(plan)
        plan = made
        bound_node = c_text(node)
        call forget_choice()
        note = 0
        do while (c_associated(c_plan_note(plan, note)))
            call say(text_at(c_plan_note(plan, note)))
            note = note + 1_c_int
        end do
    end subroutine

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
        status = make_choice(made, int(wanted, c_int))
        call conclude(status, stat, errmsg)
        if (status /= TILEBIND_OK) return
        call forget_choice()
        choice = made
    end subroutine

    ! The GPUs that this process sees. Starts no driver.
    integer function tilebind_device_count(stat, errmsg)
        integer, intent(out), optional :: stat
        character(*), intent(inout), optional :: errmsg
        call conclude(need_choice(), stat, errmsg)
        tilebind_device_count = max(0, int(c_choice_count(choice)))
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

    ! What tilebind_set_device chose; before that, the rank's own device. -1 on failure.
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

        device = c_null_ptr
        status = need_choice()
        if (status == TILEBIND_OK) status = c_choice_device(choice, device)
        call conclude(status, stat, errmsg)
        name = text_at(c_device_name(device))
        call c_device_free(device)
    end function

    integer(c_int) function make_choice(made, wanted) result(status)
        type(c_ptr), intent(inout) :: made
        integer(c_int), intent(in), optional :: wanted
        type(c_ptr) :: view

        if (.not. allocated(bound_node)) bound_node = c_text()
        view = c_null_ptr
        status = c_view_predict(bound_node, view)
        if (status == TILEBIND_OK .and. present(wanted)) then
            status = c_choice_create(view, wanted, made)
        else if (status == TILEBIND_OK) then
            status = c_choice_create(view, c_view_scaling(view), made)
        end if
        call c_view_free(view)
    end function

    integer(c_int) function need_choice() result(status)
        type(c_ptr) :: made

        status = TILEBIND_OK
        if (c_associated(choice)) return
        made = c_null_ptr
        status = make_choice(made)
        choice = made
    end function

    subroutine forget_choice()
        call c_choice_free(choice)
        choice = c_null_ptr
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
