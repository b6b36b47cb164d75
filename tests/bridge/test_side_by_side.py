import numpy as np
import pytest

from edge import Denoiser
from edge.server.warming import gains_side_by_side
from firmware_bridge import wire
from firmware_bridge.simulator import SimulatedSkin
from firmware_bridge.wire import Flag, Status
from tests.bridge.peers import dealer, message, picture
from tests.bridge.servers import rigged, serving

SHAPE = (64, 96)


@pytest.mark.parametrize("compound", [1, 3])
def test_waiting_frames_come_back_in_order_and_as_they_would_alone(compound):
    frames = list(SimulatedSkin(SHAPE).scan(repeats=24).repeats)
    frames[9] = picture(shape=(32, 48))
    for place in (4, 7, 15, 16):  # so that some are first of a pair, and some second
        frames[place] = np.full(SHAPE, np.nan, np.float32)
    with (
        serving("shipped-fast", "--compound", compound, prefix=rigged("pairs")) as server,
        dealer(server.address) as peer,
    ):
        peer.send(wire.Header(flags=Flag.DESCRIBE, depth=SHAPE[0], alines=SHAPE[1]).pack())
        peer.recv()
        with server.paused():
            for sequence, frame in enumerate(frames):
                peer.send(message(frame, sequence=sequence))
        replies = [peer.recv() for _ in frames]
        assert "side by side" in server.output()
    with Denoiser("shipped-fast", compound=compound) as denoiser:
        live = denoiser.live()
        for sequence, (frame, reply) in enumerate(zip(frames, replies, strict=True)):
            header = wire.read_header(reply)
            assert header.sequence == sequence
            if np.isnan(frame).any():
                assert header.status == Status.REFUSED
            else:
                np.testing.assert_allclose(wire.read_pixels(header, reply), live(frame), atol=1e-3)


def test_only_a_quick_engine_on_a_few_cores_works_so():
    assert gains_side_by_side(2.5, 2) and gains_side_by_side(6, 2) and gains_side_by_side(2, 4)
    assert not (gains_side_by_side(0.5, 2) or gains_side_by_side(24, 2) or gains_side_by_side(2, 16))
