"""The orchestrator: from a message that arrives to a reply that is on screen.

bot ─▶ gate ─▶ inbox ─▶ conversation ─▶ turn ─▶ agent session
                                         └─▶ presenter ─▶ outbox ─▶ writer
"""
