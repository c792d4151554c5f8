"""The program as it stood after a pass."""

from collections import Counter, defaultdict
from dataclasses import replace

from scripts.reader.model import Instruction, Life, Module, Output, Program, Value


def after_pass(program: Program, pass_index: int) -> Program:
    """Its instructions and modules have ids of their own. Those in its source graph are not renumbered."""
    if pass_index == len(program.meta.passes) - 1:
        return program
    moment = max(at for at, rewrite in enumerate(program.rewrites) if rewrite.pass_index <= pass_index)
    living = {
        at: rewound(it, moment) for at, it in enumerate(program.instructions) if exists(it.life, moment)
    }
    orders = module_orders(living)
    new_ids = {old: new for new, old in enumerate(at for order in orders.values() for at in order)}
    new_modules = {old: new for new, old in enumerate(orders)}
    owners = {module: new_ids[at] for at in new_ids for module in living[at].submodules}

    modules: list[Module] = []
    instructions: list[Instruction] = []
    for module, order in orders.items():
        span = range(len(instructions), len(instructions) + len(order))
        modules.append(replace(program.modules[module], instructions=span, owner=owners.get(module)))
        names: Counter[str] = Counter()
        instructions += [
            replace(
                old,
                module=new_modules[module],
                submodules=[new_modules[submodule] for submodule in old.submodules],
                operands=[Value(new_ids[operand.instruction], operand.result) for operand in old.operands],
                results=[counted(result, names) for result in old.results],
            )
            for old in (living[at] for at in order)
        ]
    meta = replace(program.meta, instructions=len(instructions), dispatches=0, scratch_bytes=0)
    return replace(program, meta=meta, modules=modules, instructions=instructions, rewrites=[])


def exists(life: Life, moment: int) -> bool:
    return life.made_by <= moment and (life.ended_by is None or life.ended_by > moment)


def rewound(instruction: Instruction, moment: int) -> Instruction:
    past = [operand for operand in instruction.life.past_operands if operand.ended_by > moment]
    return replace(
        instruction,
        launch=None,
        operands=[
            next((operand.value for operand in past if operand.slot == slot), last)
            for slot, last in enumerate(instruction.operands)
        ],
        results=[
            replace(result, scratch=None, name=result.name if result.named_by <= moment else "")
            for result in instruction.results
        ],
        origins=[origin for origin in instruction.origins if origin.added_by <= moment],
    )


def module_orders(living: dict[int, Instruction]) -> dict[int, list[int]]:
    """The modules that exist, by id, each with its instructions in order."""
    members = defaultdict(list)
    for at in sorted(living, key=lambda at: (living[at].life.rank, living[at].life.made_by, at)):
        members[living[at].module].append(at)
    existing = [0]
    for module in existing:
        existing += [submodule for at in members[module] for submodule in living[at].submodules]
    return {module: operands_first(members[module], living) for module in sorted(existing)}


def operands_first(ids: list[int], living: dict[int, Instruction]) -> list[int]:
    placed: dict[int, None] = {}
    waiting = ids[::-1]
    while waiting:
        sources = (operand.instruction for operand in living[waiting[-1]].operands)
        unplaced = next((source for source in sources if source not in placed), None)
        if unplaced is None:
            placed[waiting.pop()] = None
        else:
            waiting.append(unplaced)
    return list(placed)


def counted(result: Output, names: Counter[str]) -> Output:
    names[result.name] += 1
    return replace(result, namesakes=names[result.name] - 1 if result.name else 0)
