! As calls.c.
program calls
    use, intrinsic :: iso_c_binding, only: c_ptr
    use, intrinsic :: iso_fortran_env, only: real64
    use tilebind
    implicit none
    character(*), parameter :: names(*) = [character(20) :: "first count", "first get, unbound", "bind", &
                                           "first get, bound", "get", "count", "set", "name", "number", &
                                           "Level Zero handle"]
    integer, parameter :: timed_once = 4
    integer :: which, rounds, round, number, last
    character(:), allocatable :: name
    type(c_ptr) :: handle
    real(real64) :: start, now

    do which = 1, size(names)
        rounds = 1
        do
            call cpu_time(start)
            do round = 1, rounds
                call make_call(which)
            end do
            call cpu_time(now)
            if (which <= timed_once .or. (now - start >= 5e-3_real64 .and. rounds > 1)) exit
            rounds = 2*rounds
        end do
        print "(2a, f0.1)", trim(names(which)), achar(9), 1e9_real64*(now - start)/rounds
    end do

contains

    subroutine make_call(call_number)
        integer, intent(in) :: call_number
        select case (call_number)
        case (1, 6); last = tilebind_device_count() - 1
        case (2, 4, 5); number = tilebind_get_device()
        case (3); call tilebind_bind()
        case (7); call tilebind_set_device(last)
        case (8); name = tilebind_device_name()
        case (9); number = tilebind_device_number()
        case (10); handle = tilebind_device_level_zero()
        end select
    end subroutine

end program
