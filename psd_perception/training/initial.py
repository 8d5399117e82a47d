"""The weights that a run starts from."""

from psd_perception.errors import PsdError
from psd_perception.network.model import PsdNetwork
from psd_perception.runtime.checkpoint import Checkpoint
from psd_perception.runtime.graph import load_network
from psd_perception.training.recipe import Recipe


def initial_network(recipe: Recipe, start: Checkpoint | None) -> PsdNetwork:
    schedule = recipe.schedule
    if start is None:
        if schedule.encoder_rewind or schedule.freeze_statistics_at == 0:
            raise PsdError("this recipe goes on from a trained model; name one with --start")
        return PsdNetwork(recipe.network, schedule.pretrained, schedule.drop_path)
    network = PsdNetwork(recipe.network, schedule.pretrained and schedule.encoder_rewind > 0, schedule.drop_path)
    blocks = network.encoder.transformer.blocks
    pretrained = [parameter.detach().clone() for parameter in blocks.parameters()]
    trained = load_network(start)
    trained.encoder.fix_input_shape(recipe.network.input_shapes[0])
    try:
        network.load_state_dict(trained.state_dict())
    except RuntimeError as error:
        raise PsdError(f"{start.path} is not the network that the recipe describes: {error}") from error
    for parameter, original in zip(blocks.parameters(), pretrained, strict=True):
        parameter.data.lerp_(original, schedule.encoder_rewind)
    return network
