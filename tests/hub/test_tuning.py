import mmap

from gpuyard.shared.tuning import give_pages_back

PAGE = mmap.PAGESIZE


def test_only_the_whole_pages_inside_a_block_are_given_back():
    with mmap.mmap(-1, 5 * PAGE, flags=mmap.MAP_PRIVATE) as heap:
        heap.write(b"x" * 5 * PAGE)
        give_pages_back(memoryview(heap)[PAGE - 16 : 4 * PAGE - 16])
        give_pages_back(memoryview(heap)[4 * PAGE + 1 :])
        assert heap[:] == b"x" * PAGE + bytes(2 * PAGE) + b"x" * 2 * PAGE
