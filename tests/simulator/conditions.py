"""What goes wrong with the gateway for a while, and what becomes of its objects."""

from functools import partial

from console.sandbox import Outcome
from console.sandbox.payments import PAID_STATUS
from console.sandbox.sandbox import MAIN_ACCOUNT

LONGEST_REVIEW_S = 1800
_USUAL = {"lookup_lag_s": 0, "clock_skew_s": 0, "bare_202": False}


class Conditions:
    def __init__(self, world):
        self._world, self._random = world, world.random_for("spells")
        self._sandbox, self._settings = world.sandbox, world.sandbox.settings
        self._down_until_s = 0
        self._created_s = {}
        self._main_key_id = world.sandbox.key_id
        self._secrets = {self._main_key_id: world.sandbox.secret}  # of the keys that work
        self._foreign_keys = set()
        self._settings.outcome_rule = self._outcome_of
        self._sandbox.watchers.append(self._maybe_return)

    def start(self):
        """Returns when each spell begins."""
        plan = self._world.plan
        spells = [self._outage, self._lag, self._sandbox.expire_tokens, self._bare_202]
        # Past 300 s every signature is rejected, until somebody sets the clock.
        skews_s = [-plan.limits.behind_s + 1, 400] if plan.hostile else [200]
        spells += [partial(self._for_a_while, "clock_skew_s", skew_s, 1800) for skew_s in skews_s]
        if plan.hostile:
            spells += [partial(self._mislead, how) for how in ("empty", "empty", "ignored")]
            spells += [self._lag, self._rotate_secret, self._rotate_key_id, self._switch_account]
        times_s = [self._random.uniform(0, 0.7 * plan.storm_s) for _ in spells]
        for at_s, spell in zip(times_s, spells, strict=True):
            self._world.during_storm(at_s, spell)
        return times_s

    def calm(self):
        self._down_until_s = 0
        self._set(**_USUAL)
        self._set_filter("exact")
        self._configure()

    @property
    def is_down(self):
        return self._world.agenda.elapsed_s < self._down_until_s

    def fault_behind(self, call, status, gateway):
        """Which lasting fault, if any, shaped the gateway's own answer to this call."""
        settings, key_id = self._settings, gateway.settings.key_id
        if status == 401:
            if key_id not in self._secrets:
                return "rotated_key_id"
            if self._secrets[key_id] != gateway.settings.secret.get_secret_value():
                return "rotated_secret"
            if self._world.plan.profile == "token":
                return "expired_token"
            return "clock_skew" if settings.clock_skew_s else None
        if status == 202:
            return "bare_202"
        if call.action == "lookup" and status in (200, 404):
            created_s = self._created_s.get((call.kind, call.external_id))
            if not call.object_id and settings.lookup_filter == "ignored":
                return "filter_ignored"
            if created_s is None:
                return None
            if key_id in self._foreign_keys and status == 404:
                return "another_account"
            if not call.object_id and settings.lookup_filter == "empty":
                return "filter_empty"
            if self._world.agenda.elapsed_s < created_s + settings.lookup_lag_s:
                return "lagging_lookup"
        return None

    # Spells

    def _set(self, **settings):
        self._sandbox.catch_up()
        self._world.say("gateway", settings)
        for name, value in settings.items():
            setattr(self._settings, name, value)

    def _for_a_while(self, name, value, longest_s):
        self._set(**{name: value})
        undo = partial(self._set, **{name: _USUAL[name]})
        self._world.agenda.after(self._random.uniform(400, longest_s), undo)

    def _outage(self, for_s=None):
        until_s = self._world.agenda.elapsed_s + (for_s or self._random.uniform(30, 600))
        self._down_until_s = max(self._down_until_s, until_s)

    def _lag(self):
        lag_s = self._world.plan.limits.lag_s * self._random.choice([0.5, 1, 1])
        self._for_a_while("lookup_lag_s", lag_s, 3600)

    def _bare_202(self):
        if self._world.plan.profile == "token":
            self._for_a_while("bare_202", True, 3600)

    def _mislead(self, how):
        self._set_filter(how)
        longest_s = 5400 if how == "empty" else 900  # every answer is then a whole page
        self._world.agenda.after(self._random.uniform(400, longest_s), self._set_filter, "exact")

    def _set_filter(self, how):
        if how != self._settings.lookup_filter:
            # A release takes the gateway down, so a look-up and its control meet the same filter.
            self._outage(self._world.gateway.rules.lease_s + 1)
            self._set(lookup_filter=how)

    def _rotate_secret(self):
        self._add_key(self._main_key_id)
        self._sandbox.expire_tokens()
        self._world.agenda.after(self._random.uniform(300, 900), self._configure)

    def _rotate_key_id(self):
        self._sandbox.revoke_key(self._main_key_id)
        del self._secrets[self._main_key_id]
        self._main_key_id = self._add_key()
        self._world.agenda.after(self._random.uniform(300, 900), self._configure)

    def _switch_account(self):
        key_id = self._add_key(account="other")
        self._foreign_keys.add(key_id)
        self._world.configure(key_id, self._secrets[key_id])
        self._world.agenda.after(self._random.uniform(600, 5400), self._configure)

    def _add_key(self, key_id=None, account=MAIN_ACCOUNT):
        key_id, secret = self._sandbox.add_key(key_id, account=account)
        self._secrets[key_id] = secret
        self._world.say("gateway", f"new secret for {key_id} on the {account} account")
        return key_id

    def _configure(self):
        self._world.configure(self._main_key_id, self._secrets[self._main_key_id])

    # Objects

    def _outcome_of(self, order):
        random, paid = self._world.random, PAID_STATUS[order.kind]
        self._created_s[order.kind, order.external_id] = self._world.agenda.elapsed_s
        ending = {
            "settle_after_s": random.uniform(1, LONGEST_REVIEW_S),
            "settles_to": random.choice([paid, paid, "failed"]),
        }
        roll, undecided = random.random(), Outcome("under_review", ("manual_review",))
        is_flapping = self._world.plan.weather == "flapping"
        if is_flapping and order.kind == "withdrawal" and random.random() < 0.4:
            return undecided  # it stays open long enough for a cancel to meet many faults
        if order.kind == "deposit" or roll < 0.3:
            return Outcome("pending", **ending)
        if roll < 0.45:
            return Outcome("under_review", ("first_withdrawal",), **ending)
        if roll < 0.5:
            return Outcome("processing", **ending)
        if roll < 0.55:
            return Outcome("failed")
        if roll < 0.68 and self._world.plan.hostile:
            return random.choice(
                [undecided, undecided, Outcome(paid, pix_key="outra@mail.example")]
            )
        return Outcome(paid)

    def _maybe_return(self, payment):
        # Nobody is watching the other account once the settings have been put right.
        is_paid_out = payment.status == "completed" and payment.account == MAIN_ACCOUNT
        if is_paid_out and self._world.unlucky(0.08):
            self._world.during_storm(self._world.random.uniform(1, 3600), self._return, payment)

    def _return(self, payment):
        self._world.strike("return_after_success", "object", payment.order.external_id)
        self._sandbox.set_status("withdrawal", payment.order.external_id, "returned")
