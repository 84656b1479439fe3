! Calls a module's procedure 10 times, and an external one 5 times. The C library has a `step` too.
module solver
  implicit none
contains
  subroutine work(total)
    integer, volatile, intent(inout) :: total
    total = total + 1
  end subroutine work
end module solver

subroutine step(total)
  integer, intent(inout) :: total
  total = total + 2
end subroutine step

program main
  use solver
  integer :: i, total = 0
  do i = 1, 10
    call work(total)
    if (mod(i, 2) == 0) call step(total)
  end do
end program main
