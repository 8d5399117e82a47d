"""Subscriptions that a thread of their own serves.

For each message, rclpy's executor goes over every timer, service and event of the node. That takes milliseconds, and
holds the interpreter's lock against the pipeline. TF at 90 Hz would take more than a quarter of a core.
"""

import threading
from collections.abc import Callable
from contextlib import suppress

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.exceptions import InvalidHandle
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.node import Node
from rclpy.subscription import Subscription

from psd_perception.ros.messages import message_type
from psd_perception.ros.qos import OVERRIDABLE, best_effort

WAIT_NS = 200_000_000  # how long a thread may outlive its subscription


class _NotForTheExecutor(ReentrantCallbackGroup):
    def can_execute(self, entity: object) -> bool:
        return False


def receive_serialised(
    node: Node, kind: str, topic: str, on_message: Callable[[bytes], None], depth: int = 1
) -> Subscription:
    """Calls back with each message's bytes."""
    subscription = node.create_subscription(
        message_type(kind),
        topic,
        on_message,
        best_effort(depth),
        callback_group=_NotForTheExecutor(),
        qos_overriding_options=OVERRIDABLE,
        raw=True,
    )
    serve_in_thread(node, subscription)
    return subscription


def serve_in_thread(node: Node, subscription: Subscription) -> None:
    """Takes the subscription from the executor, until it or the node is destroyed."""
    # Its QoS events too, through which Fast DDS would wake the executor for each message.
    for entity in (subscription, *subscription.event_handlers):
        entity.callback_group = _NotForTheExecutor()
    # As in rclpy.wait_for_message: room for one subscription, and nothing else.
    waiting = rclpy_implementation.WaitSet(1, 0, 0, 0, 0, 0, node.context.handle)

    def serve() -> None:
        with suppress(InvalidHandle):
            while True:
                with subscription.handle:
                    waiting.clear_entities()
                    waiting.add_subscription(subscription.handle)
                    waiting.wait(WAIT_NS)
                    taken = subscription.handle.take_message(subscription.msg_type, subscription.raw)
                if taken:
                    subscription.callback(taken[0])

    # Not a daemon, which could be inside the middleware while Python takes that down.
    threading.Thread(target=serve, name=f"receiving {subscription.topic}", daemon=False).start()


def serve_clock_in_thread(node: Node) -> None:
    """A simulator may send /clock a thousand times a second."""
    for subscription in node.subscriptions:
        if subscription.topic == "/clock":
            serve_in_thread(node, subscription)
