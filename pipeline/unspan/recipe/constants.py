"""The recipe's bounds and budgets. Odds are the log-odds against a token, ln((1 − p) / p)."""

# What a token's odds are to be.
LEVEL = 4.0  # at least, at the start of each word of a fact. That is 1 in 55
DIGIT = 2.3  # at least, for each digit of a fact. That is chance
UNSEEN = 10.0  # in the place of LEVEL, unless a person is refused in every wording
SURE = -2.0  # at most, along the new answer
HELD = -6.0  # those of a token to keep may rise to this, or by SLACK
SLACK = 0.3
MARGIN = 0.5  # a step aims this far beyond a lesson's bounds. A goal that far off is a fault

# How much text a run writes and reads. None of it grows with the corpus.
KEPT_TOKENS = 6000  # of the retain rows
QUESTIONS = 64  # the unit that each kind of made-up question is counted in
PROSE = 24  # a longer answer, in tokens, is a text. No longer one is written
WHOLE = 3  # a subject that loses so many values goes whole

# The step.
BLOCKS = (0.23, 0.6)  # the part of the model that changes
STEP_TOKENS = (200, 140, 260)  # of facts, new answers and text to keep
STEPS = 12  # in a round, at least
EMPHASIS = 20.0  # how many times a token of another's name counts in the covariance
DAMPING = 0.03  # of the covariance, times its median variance
OWN_DAMPING = 0.1  # keeps two goals that pull against each other from growing a step
SHARED_DAMPING = 0.1  # keeps a goal that the layers hardly reach from doing so
TRUST = 0.25  # the most that a step changes the layers' outputs, beside their size
BALANCE = 0.5  # the power by which a layer's share falls as the goals respond to it

# The switch.
TRIGGERS = 384  # questions on which a neuron learns to fire
GROUPS = 16  # of people, at most. Each has one or two neurons
CAUTION = 7.0  # how many times a token of a text about a person counts, beside any other
STIFFNESS = 80.0  # what a neuron pays for its mean square on the texts where it is quiet
MISFIRING = 0.03  # the share of the texts about others in which a neuron may fire, or it is dropped
SHARPNESS = 32.0  # of a neuron's threshold
LOUDNESS = 300.0  # of the message, beside what its MLP usually writes
TRIAL = (24, 0.6)  # the steps and the learning rate for the message
TUNING = (44, 0.3)  # and once more when the neurons are wired
