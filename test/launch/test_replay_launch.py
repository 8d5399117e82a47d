from launch_support import launch_to_the_end

from psd_perception.cli.main import main
from support import write_tum


def test_a_replay_delivers_every_frame(tiny_model, tmp_path):
    walk, bag = write_tum(tmp_path / "walk"), tmp_path / "bag"
    assert main(["convert", str(walk), "--out", str(bag), "--floor-plane=0,0,-1,0"]) == 0
    # Half a second for each frame, so that a busy machine has no cause to drop one.
    _, output = launch_to_the_end("replay", bag=bag, model=tiny_model, speed=0.2, base_frame="floor")
    assert "delivered 6 of 6 frames" in output, output
    assert "Traceback" not in output
