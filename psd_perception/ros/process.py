"""The life of a node's process: start, logging, signals and shutdown."""

import logging
import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import TypeVar

import rclpy
from rclpy.clock import Clock, ClockType
from rclpy.exceptions import InvalidTopicNameException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.signals import SignalHandlerOptions

from psd_perception.errors import PsdError
from psd_perception.ros.parameters import reading_ros_arguments
from psd_perception.runtime.memory import reuse_freed_memory

NodeT = TypeVar("NodeT", bound=Node)

PERCEPTION_NODE = "perception"
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
STOP_PATIENCE_SECONDS = 4.0  # the launch system escalates after 5


def steady_clock() -> Clock:
    """For timers that must run even when simulated time stands still."""
    return Clock(clock_type=ClockType.STEADY_TIME)


def wait_for_perception(node: Node, images: Publisher) -> None:
    """Waits until the perception node takes these images, so that a recording's first frames are not lost."""
    while not images.get_subscription_count() or not any(
        subscriber.node_name == PERCEPTION_NODE
        for subscriber in node.get_subscriptions_info_by_topic(images.topic_name)
    ):
        time.sleep(0.05)


class _RosLogHandler(logging.Handler):
    """Passes the library's log on to the node's."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each line that logs, so these cannot be one call.
        if record.levelno >= logging.WARNING:
            self._logger.warning(self.format(record))
        else:
            self._logger.info(self.format(record))


def _ignore_stop_signals() -> None:
    # A terminal and the launch system both send Ctrl-C, and the second must not break the clean-up.
    for number in STOP_SIGNALS:
        signal.signal(number, lambda *_: None)


def _stop(*_: object) -> None:
    _ignore_stop_signals()
    raise KeyboardInterrupt


def _enforce_stop(crashed: threading.Event) -> None:
    """Ends the process if a stop signal has not, a little after it came.

    A handler runs only when the main thread is back in Python, which an engine's build can put off for minutes. Its
    exception is lost if it falls in a library's callback. And a backend that hangs holds the clean-up up for ever.
    """
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup, warn_on_full_buffer=False)

    def watch() -> None:
        while os.read(signals, 1)[0] not in STOP_SIGNALS:
            pass
        time.sleep(STOP_PATIENCE_SECONDS)
        try:
            os.write(2, b"still busy after the signal to stop, so ending without cleaning up\n")
        finally:
            os._exit(int(crashed.is_set()))

    threading.Thread(target=watch, name="stop watchdog", daemon=True).start()


def run_node(name: str, start: Callable[[NodeT], Callable[[], None]], node_type: type[NodeT] = Node) -> int:
    """`start` sets the node up and returns its work, which runs in the main thread until it ends or is stopped.

    Callbacks run in a second thread. So they go on during an engine build, and Ctrl-C can stop one.
    """
    reuse_freed_memory()
    try:
        with reading_ros_arguments():
            rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
            node = node_type(name)
    except PsdError as error:
        print(f"{name}: {error}", file=sys.stderr)  # there is no node to log it
        return 1
    executor, crashed = SingleThreadedExecutor(), threading.Event()
    library_log = logging.getLogger("psd_perception")
    library_log.setLevel(logging.INFO)
    library_log.addHandler(_RosLogHandler(node))
    stopping, wake_up = threading.Event(), node.create_guard_condition(lambda: None)

    def spin() -> None:
        while not stopping.is_set():
            executor.spin_once()

    def on_thread_crash(crash: threading.ExceptHookArgs) -> None:
        # A node that has lost a thread must not go on looking alive.
        threading.__excepthook__(crash)
        crashed.set()
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)

    threading.excepthook = on_thread_crash
    callbacks = threading.Thread(target=spin, name="callbacks", daemon=True)
    try:
        _enforce_stop(crashed)
        for number in STOP_SIGNALS:
            signal.signal(number, _stop)
        executor.add_node(node)
        work = start(node)
        callbacks.start()
        work()
    except KeyboardInterrupt:
        pass
    except (PsdError, InvalidTopicNameException) as error:
        node.get_logger().fatal(str(error))
        return 1
    finally:
        _ignore_stop_signals()
        stopping.set()
        wake_up.trigger()
        if callbacks.is_alive():
            callbacks.join()
        nodes = executor.get_nodes()
        executor.shutdown()
        for each in nodes:
            each.destroy_node()
        rclpy.shutdown()
        # As Python exits it puts its own handlers back to the default, and a late Ctrl-C would then kill the process.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
    return int(crashed.is_set())
