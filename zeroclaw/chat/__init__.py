"""The core of a bot: from a request that arrives to a reply that is on screen.

A chat message passes `admission`. From there, any trigger's request goes the same way:

    Bot ─▶ Intake ─▶ Dispatcher ─▶ TurnQueue ─▶ TurnRun ◀─▶ agent
                                                   └─▶ TurnScreen ─▶ Presenter ─▶ Delivery ─▶ Writer
"""
