! Each image writes into its neighbour's coarray from 24 buffers in turn, and checks its own.
program coarrays
  implicit none
  integer, parameter :: words = 65536, buffers = 24
  integer, allocatable :: target_words(:)[:], source(:, :)
  integer :: message, wrong

  allocate(target_words(words)[*], source(words + 2048, buffers))
  wrong = 0
  do message = 1, 4 * buffers
    source(:words, mod(message, buffers) + 1) = message
    target_words(:)[mod(this_image(), num_images()) + 1] = source(:words, mod(message, buffers) + 1)
    sync all
    wrong = wrong + count(target_words /= message)
    sync all
  end do
  print '(a, i0, a, i0)', 'finished rank=', this_image() - 1, ' wrong=', wrong
end program
