! Threads allocate and check arrays. Passing an internal function puts a trampoline on the stack.
program churn
    implicit none
    integer :: finished, task
    real :: scale

    finished = 0
    scale = 2.0
    !$omp parallel do num_threads(4) reduction(+:finished)
    do task = 1, 16
        call work(scaled)
        finished = finished + 1
    end do
    print '(a, i0)', 'finished: ', finished
contains
    real function scaled(value)
        real, intent(in) :: value
        scaled = scale * value
    end function

    subroutine work(transform)
        procedure(scaled) :: transform
        real, allocatable :: values(:)
        integer :: turn

        do turn = 1, 4
            allocate (values(9000000), source=1.0)
            if (transform(maxval(values)) /= 2.0) error stop
            deallocate (values)
        end do
    end subroutine
end program
