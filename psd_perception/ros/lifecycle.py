"""The managed lifecycle: configured once the model is loaded, and subscribed to images while active."""

import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from lifecycle_msgs.srv import ChangeState
from rclpy.impl.implementation_singleton import rclpy_implementation
from rclpy.lifecycle import LifecycleNode, LifecycleState, ManagedEntity, TransitionCallbackReturn

# What a transition raises when the present state does not have it. rclpy gives it no public name.
NoSuchTransition = rclpy_implementation.RCLError


class Lifecycle(ManagedEntity):
    def __init__(self, node: LifecycleNode, start: Callable[[], None], stop: Callable[[], None]) -> None:
        self._node, self._start, self._stop = node, start, stop
        self._settled, self.loaded, self.active = threading.Event(), False, False
        node.add_managed_entity(self)
        for service in node.services:
            if service.srv_type is ChangeState:
                service.callback = _refusing_what_is_impossible(service.callback)

    def set_loaded(self, autostart: bool) -> None:
        self.loaded = True
        self._settled.set()
        if autostart:
            for transition in (self._node.trigger_configure, self._node.trigger_activate):
                with suppress(NoSuchTransition):  # a manager was quicker
                    transition()

    def close(self) -> None:
        """Fails a `configure` that still waits for the model."""
        self._settled.set()

    def on_configure(self, state: LifecycleState) -> TransitionCallbackReturn:
        self._settled.wait()
        return TransitionCallbackReturn.SUCCESS if self.loaded else TransitionCallbackReturn.FAILURE

    def on_activate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.active = True
        self._start()
        return TransitionCallbackReturn.SUCCESS

    def on_deactivate(self, state: LifecycleState) -> TransitionCallbackReturn:
        self.active = False
        self._stop()
        return TransitionCallbackReturn.SUCCESS

    on_shutdown = on_deactivate


def _refusing_what_is_impossible(change_state: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """rclpy would let the error end the process."""

    def callback(request: ChangeState.Request, response: ChangeState.Response) -> ChangeState.Response:
        with suppress(NoSuchTransition):
            return change_state(request, response)
        return ChangeState.Response(success=False)

    return callback
