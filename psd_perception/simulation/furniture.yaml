# What the Sweet Home 3D models are used as. Each role has its NYU-40 class, a pattern for the models' whole
# names, and optionally the least and most height in metres. A model takes the first role that it fits.
chair: {label: chair, names: "(oak |osaka |folding |cafe |teck |plastic |bar |child |children )?chair( with cushion)?|class seat"}
stool: {label: other furniture, names: "(bar )?stool|puff|piano bench|armchair ottoman|bench|painted bench"}
armchair: {label: chair, names: "(winchester |modern |rattan )?armchair"}
sofa: {label: sofa, names: "(corner |winchester |clear |burlap |rattan |convertible )?sofa( . seats| bz)?|(futon )?couch"}
night stand: {label: night stand, names: "bedside table"}
low table: {label: table, names: "(.* )?table", heights: [0.2, 0.58]}
desk: {label: desk, names: "(wooden )?desk( table)?|technical table|workbench|dressing table"}
table: {label: table, names: "((oak|round|folding|glass|cafe|black|bar|wooden( .*)?) )?table( with tablecloth| on trestles)?"}
bed: {label: bed, names: "((iron|child|bunk|hospital|day|captain's|baby) )?bed|futon|crib"}
cupboard: {label: cabinet, names: "wardrobe|cupboard|high cabinet|filing cabinet|locked locker|safe"}
dresser: {label: dresser, names: "dresser with drawers|chest|changing table"}
sideboard: {label: cabinet, names: "television cabinet|tv stand|(double )?vanity"}
bookshelf: {label: bookshelf, names: "(full )?bookcase"}
shelves: {label: shelves, names: "(vertical )?shelves"}
base cabinet: {label: cabinet, names: "(drawers|(small )?lower|sink) cabinet|island"}
wall cabinet: {label: cabinet, names: "(glass door|(small )?upper( shelves)?) cabinet"}
appliance: {label: other prop, names: "(large |propane )?stove|cooker|(clothes )?washing machine|dryer machine|chest freezer|water cooler"}
refrigerator: {label: refrigerator, names: "refrigerator|(large )?fridge"}
television: {label: television, names: "tv|tv 16:9|wall flat tv"}
computer: {label: other prop, names: "laptop|apple i(book|mac.*)|inkjet printer.*|phone|letter tray|microwave|small oven"}
toilet: {label: toilet, names: "toilets unit|bidet"}
sink: {label: sink, names: "washbasin|small lavatory"}
bathtub: {label: bathtub, names: "bath|corner bathtub|island bath"}
table lamp: {label: lamp, names: "(desk |little |pedestal vase |camping )?lamp|japanese lantern", heights: [0.1, 0.8]}
floor lamp: {label: lamp, names: "lamp|japanese lantern", heights: [0.8, 2.2]}
plant: {label: other prop, names: "(.* )?plant|yucca|spathiphyllum|ficus|bamboo|cactus", heights: [0.35, 2.1]}
shoes: {label: other prop, names: "slippers|bootie|sneakers|woman shoes|mocassin"}
bag: {label: bag, names: "briefcase|handbag|backpack|suitcase|shopping basket"}
box: {label: box, names: "((open )?cardboard )?box|crate|gift|trunck"}
person: {label: person, names: "(holding |mannequin )?(fe)?male|boy|girl"}
pet: {label: other prop, names: "bulldog|(siamese )?cat|dog|rabbit|teddy bear"}
radiator: {label: other structure, names: "radiator"}
curtain: {label: curtain, names: "curtain|shower curtain"}
clothes: {label: clothes, names: "hanging clothes|suit|dress|jacket|trousers"}
door: {label: door, names: "(exterior |screen |glass )?door"}
wall fitting: {label: other prop, names: "wall (double )?socket|(square|wall) (type [aeg] plug|switch)|cuckoo clock|emergency sign|intercom|dart game"}
large thing:
  label: other furniture
  names: "upright piano|pool table|football table|treadmill|indoor bike|abdominal bench|clothes (horse|rack)|(small )?step ladder|\
    wheelchair|stroller|bike|bicycle|tricycle|baby high chair|barrel|pallet|fireplace|rocking horse|doll house|white board|wheelbarrow"
floor thing:
  label: other prop
  names: "dustbin|(bullet|park|residential) trash ?can|recycling bin|clothes basket|speaker|(basket|soccer )ball|extinguisher|cone|broom|\
    skateboard|toy train|wood toy|biplane|doll|potty|basin|table fan|rigged fan|electric guitar|helmet|wood logs|toilet brush|xylophone|drill"
small thing:
  label: other prop
  names: "(.* )?(bottle|cup|mug|pot|bowl|glass|kettle|plant)|vase|pottery|old jar|tray|apples|bowl with .*|teapot|creamer|mixer|blender|toaster|\
    coffee (brewer|maker|machine|press)|knife stand|milk|bread|bread box|large pan|kitchen scale|paper towel holder|plate.*|orchids|tulips|flowers|\
    white lily|book|radio|clock|rubik's cube|chessboard|headphones|penbox|stapler|calendar|folded clothes|cap|hat|towel|mini stereo|dvd player|\
    stereo amplifier|playstation|joystick|tv remote control|reflex camera|hammer|tape|medicine box|flacon|candle|bonsai tree|newspaper|deep fryer"
