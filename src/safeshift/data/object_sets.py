"""The object-recognition sets: their domains, classes, partial targets and tasks."""

from dataclasses import dataclass
from itertools import permutations


@dataclass(frozen=True)
class ObjectSet:
    name: str
    title: str
    domains: dict[str, tuple[str, ...]]  # each with the other names that its folder goes by
    classes: tuple[str, ...]
    shared: tuple[str, ...]  # the classes that a partial target keeps
    folders: tuple[str, ...]  # patterns under the data root, beside the set's own name
    how_to_get: str
    reported: str = ""  # the paper's tasks in its order, if it has its own
    root: str = ""  # of a user's own set
    shareable: bool = False
    note: str = ""

    def domain_name(self, domain: str) -> str:
        # No name in params.yaml has a dot, so an own domain's can meet no other.
        return f"{self.name}{'.' if self.root else '_'}{domain}"

    @property
    def tasks(self) -> list[tuple[str, str]]:
        if not self.reported:
            return list(permutations(self.domains, 2))
        return [(task.split(">")[0], task.split(">")[1]) for task in self.reported.split()]


def names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


OFFICE_TEN = names(
    "back_pack bike calculator headphones keyboard laptop_computer monitor mouse mug projector"
)
OFFICE_REST = names("""
    bike_helmet bookcase bottle desk_chair desk_lamp desktop_computer file_cabinet letter_tray
    mobile_phone paper_notebook pen phone printer punchers ring_binder ruler scissors speaker
    stapler tape_dispenser trash_can""")
IMAGECLEF = names("aeroplane bike bird boat bottle bus car dog horse monitor motorbike people")
BLOOD_CELLS = names("eosinophil lymphocyte monocyte neutrophil")
OFFICE_HOME = names("""
    alarm_clock backpack batteries bed bike bottle bucket calculator calendar candles chair
    clipboards computer couch curtains desk_lamp drill eraser exit_sign fan file_cabinet flipflops
    flowers folder fork glasses hammer helmet kettle keyboard knives lamp_shade laptop marker
    monitor mop mouse mug notebook oven pan paper_clip pen pencil postit_notes printer push_pin
    radio refrigerator ruler scissors screwdriver shelf sink sneakers soda speaker spoon table
    telephone toothbrush toys trash_can tv webcam""")

DIGITS = ObjectSet(
    "digits10",
    "the digits",
    {"mnist": (), "digits": (), "blended": (), "faded": ()},
    tuple("0123456789"),
    tuple("01234"),
    (),
    "It is built in.",
)
REAL_SETS = (
    ObjectSet(
        "office31",
        "Office-31",
        {"amazon": (), "dslr": (), "webcam": ()},
        tuple(sorted(OFFICE_TEN + OFFICE_REST)),
        OFFICE_TEN,
        ("[Oo]ffice[-_]31", "Office31", "domain_adaptation_images", "DDC-transfer-learning*"),
        "Run `safeshift download office31`.",
        "amazon>webcam dslr>webcam webcam>dslr amazon>dslr dslr>amazon webcam>amazon",
    ),
    ObjectSet(
        "office_caltech",
        "Caltech-Office",
        {"amazon": (), "caltech": (), "dslr": (), "webcam": ()},
        OFFICE_TEN,
        OFFICE_TEN[:5],
        # Its Office domains are Office-31's, cut down to ten classes.
        ("[Oo]ffice*[Cc]altech*", "[Oo]ffice31", "[Oo]ffice[-_]31"),
        "Run `safeshift download office_caltech`.",
        "caltech>amazon caltech>webcam caltech>dslr amazon>caltech webcam>caltech dslr>caltech",
    ),
    ObjectSet(
        "imageclef",
        "ImageCLEF-DA",
        {"caltech": ("c",), "imagenet": ("i",), "pascal": ("p",)},
        IMAGECLEF,
        IMAGECLEF[:6],
        ("[Ii]mage*[Cc][Ll][Ee][Ff]*",),
        "It has no stable address: see docs/data.md.",
        "imagenet>pascal pascal>imagenet imagenet>caltech caltech>imagenet caltech>pascal "
        "pascal>caltech",
    ),
    ObjectSet(
        "office_home",
        "Office-Home",
        {"art": (), "clipart": (), "product": (), "real": ("real world",)},
        OFFICE_HOME,
        OFFICE_HOME[:25],
        ("[Oo]ffice*[Hh]ome*",),
        "Run `safeshift download office_home`.",
    ),
    ObjectSet(
        "wbc",
        "white blood cells",
        {"pbc_barcelona": (), "bccd": (), "jtsc_jiangxi": (), "cellavision_blog": ()},
        BLOOD_CELLS,
        BLOOD_CELLS[:2],
        (),
        "It is put together from four sources: see docs/data.md.",
    ),
)
OBJECT_SETS = {found.name: found for found in (*REAL_SETS, DIGITS)}
OBJECT_DOMAINS = {
    found.domain_name(domain): (found, domain)
    for found in OBJECT_SETS.values()
    for domain in found.domains
}
