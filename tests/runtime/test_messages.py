import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from distevo.runtime.messages import Replies, Reply, Status, decode, encode

DTYPES = st.sampled_from(["f4", "f8", "?", "S3", "i4, f8"])
SHAPES = st.integers(0, 3) | array_shapes(min_dims=0, max_dims=2, min_side=0, max_side=3)
VALUES = arrays(DTYPES, SHAPES) | arrays("f8", SHAPES).map(np.transpose) | st.integers()
TABLES = st.dictionaries(st.sampled_from("ab"), VALUES)


def described(reply):
    def describe(value):
        array = np.asarray(value)
        return type(value), array.dtype, array.shape, array.flags.c_contiguous, array.tobytes()

    return reply._replace(arrays={name: describe(value) for name, value in reply.arrays.items()})


@given(st.lists(st.tuples(TABLES, st.integers(1, 3)), max_size=5))
def test_replies_arrive_with_the_types_shapes_and_bits_that_they_had(tables):
    replies = [Reply(Status.DONE, table) for table, count in tables for _ in range(count)]
    frames = [memoryview(bytearray(frame)) for frame in encode(Replies(replies))]
    assert list(map(described, decode(frames).replies)) == list(map(described, replies))
