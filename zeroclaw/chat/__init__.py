"""The orchestrator: from a message that arrives to a reply that is on screen.

bot ─▶ door ─▶ inbox ─▶ conversation ─▶ turn ─▶ exchange ─▶ agent session
                                         └─▶ presenter ─▶ outbox ─▶ writer
"""
