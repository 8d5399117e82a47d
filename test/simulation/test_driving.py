import math

import numpy as np
import pytest

from psd_perception.evaluation.driving import Trial
from psd_perception.pipeline.navigation import Scan
from psd_perception.pipeline.pipeline import Pipeline
from psd_perception.simulation.assets import Assets
from psd_perception.simulation.flat import Flat
from psd_perception.simulation.palette import Palette
from psd_perception.simulation.robot import advanced
from psd_perception.simulation.simulator import RobotSettings, Simulator
from psd_perception.simulation.wanderer import Wanderer

BEARINGS = np.radians(np.arange(-37, 38))


@pytest.fixture(scope="module")
def flat(furniture):
    assets = Assets(furniture, "train")
    return Flat.draw(assets, Palette(assets, 0), 0, stairs=True)


def drive(simulator, command, ticks):
    for _ in range(ticks):
        simulator.tick(np.array(command))


def test_a_robot_that_drives_blindly_at_the_stairs_falls_and_stays_down(flat):
    simulator = Simulator(flat, RobotSettings().rig, np.random.default_rng(0))
    simulator.base.pose[2] = math.pi / 2
    drive(simulator, (1, 0), 200)
    assert (simulator.has_fallen, simulator.collisions) == (True, 0)
    fell_at = simulator.base.pose.copy()
    drive(simulator, (-1, 1), 20)
    assert (simulator.base.pose == fell_at).all()


def test_an_obstacle_stops_the_robot_and_each_bump_counts_once(flat):
    simulator = Simulator(flat, RobotSettings().rig, np.random.default_rng(0))
    simulator.base.pose[2] = -math.pi / 2
    drive(simulator, (1, 0), 500)
    assert simulator.collisions == 1
    assert simulator.plan.at(simulator.plan.to_obstacle, simulator.base.pose) == pytest.approx(0.16, abs=0.011)
    drive(simulator, (-0.3, 0), 50)
    drive(simulator, (0.3, 0), 150)
    assert simulator.collisions == 2


def test_on_the_true_depth_the_driver_gets_about_and_keeps_off_the_stairs(flat, tiny_model):
    trial = Trial(flat, RobotSettings(rate=2.5), Pipeline.open(tiny_model, "cpu"), true_depth=True, seed=0)
    assert len(list(trial.steps(12))) == 30
    assert not trial.outcome.mishaps
    assert trial.outcome.metres > 2.5
    assert 0.15 < trial.outcome.nearest_drop_m < 2.5


def test_a_measurement_counts_the_falls_of_a_driver_that_ignores_its_scan(flat, tiny_model, monkeypatch):
    monkeypatch.setattr(Wanderer, "steer", lambda *_: (1.0, 0.0))
    trial = Trial(flat, RobotSettings(rate=1), Pipeline.open(tiny_model, "cpu"), true_depth=True, seed=0)
    list(trial.steps(8))
    assert trial.outcome.falls >= 1
    assert trial.outcome.falls + trial.outcome.collisions == len(trial.outcome.mishaps) >= 2


def wander(ranges_at, frames=30):
    """The positions of an ideal robot that starts at the origin, as complex numbers."""
    driver, pose, positions = Wanderer(blind_range=0.6), np.zeros(3), []
    for _ in range(frames):
        command = driver.steer(Scan(BEARINGS[0], ranges_at(pose), 0.1, 3.5), pose, pose)
        pose = advanced(pose, *0.3 * np.array(command))
        positions.append(complex(*pose[:2]))
    return np.array(positions)


def test_unknown_is_never_free():
    assert np.abs(wander(lambda _: np.full(BEARINGS.shape, np.nan))).max() < 0.7 - 0.15
    assert np.abs(wander(lambda _: np.full(BEARINGS.shape, np.inf))).max() > 3


def test_a_low_thing_is_remembered_after_it_has_passed_under_the_image():
    def low_fence(pose):
        """At x = 1.5. Nearer than the blind range it is out of view, and the scan says that the way is free."""
        ranges = (1.5 - pose[0]) / np.maximum(np.cos(pose[2] + BEARINGS), 1e-6)
        return np.where((ranges > 0.6) & (ranges < 3.5), ranges, np.inf)

    positions = wander(low_fence)
    assert positions.real.max() < 1.5 - 0.15
    assert np.abs(np.diff(positions)).sum() > 2


def test_floor_that_was_only_glimpsed_is_withdrawn_when_a_drop_shows():
    def drop(pose):
        """At x = 2. It shows only from nearer than 1.5 m."""
        ranges = (2 - pose[0]) / np.maximum(np.cos(pose[2] + BEARINGS), 1e-6)
        return np.where(ranges < 1.5, np.nan, np.inf)

    assert 0.5 < wander(drop).real.max() < 2 - 0.15
