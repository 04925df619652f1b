import t from 'tap'
import { card, createAdmission } from './support.ts'

const listLogEntries = (log) => log.lines.map((line) => JSON.parse(line))

t.test('maxInFlight counts payments and reversals, and a released permit is reused', async (t) => {
  const { link, log, acquirePermit } = createAdmission({ maxInFlight: 3 })
  link.priorityCount = 1
  const [releasePermit] = [acquirePermit(), acquirePermit()]
  t.equal(acquirePermit(), undefined)
  releasePermit(true)
  t.type(acquirePermit(), 'function')
  t.same(listLogEntries(log), [
    { message: 'gateway overloaded', reason: 'link_limit', client: 'shop', issuer: 'main', waitedMs: 0 },
  ])
})

t.test('a payment is rejected at maxUnflushedBytes', async (t) => {
  const { link, acquirePermit } = createAdmission({ maxUnflushedBytes: 2048 })
  link.unflushedBytes = 2047
  t.type(acquirePermit(), 'function')
  link.unflushedBytes = 2048
  t.equal(acquirePermit(), undefined)
})

t.test('the check at the reservation takes no permit', async (t) => {
  const { controller, issuer, buildContext, acquirePermit } = createAdmission({ maxInFlight: 1 })
  const checkReservation = () => controller.checkReservation(buildContext(), issuer, card, 0, 0)
  t.same([checkReservation(), checkReservation()], [undefined, undefined])
  t.type(acquirePermit(), 'function')
  t.equal(checkReservation(), 'saturated')
})

t.test('a request that waited for the store for over half of its time is rejected', async (t) => {
  const { controller, log, issuer, buildContext } = createAdmission()
  const checkReservation = (queuedAtMs, nowMs) =>
    controller.checkReservation(buildContext(), issuer, card, queuedAtMs, nowMs)
  t.equal(checkReservation(500, 1500), undefined)
  t.equal(checkReservation(2500, 2500), 'deadline')
  t.same(log.lines, [], 'a request that had expired before is no sign of a slow store')
  t.equal(checkReservation(500, 1501), 'deadline')
  t.match(listLogEntries(log), [{ reason: 'store_delay' }])
})

t.test('a backlog rejects only failing cards, and each reason has its own log rate limit', async (t) => {
  const { issuer, log, buildContext, acquirePermit } = createAdmission({
    maxInFlight: 1,
    maxUnansweredReversals: 10,
  })
  const failingCard = { bin: '555555', last4: '4444' }
  for (let count = 0; count < 3; count++) issuer.reversalBacklog.recordTimeout(failingCard, 0)
  issuer.reversalBacklog.setPendingCount(11, 0)
  t.equal(acquirePermit(buildContext(), failingCard), undefined)
  t.type(acquirePermit(), 'function')
  t.same([acquirePermit(), acquirePermit()], [undefined, undefined])
  t.same(
    listLogEntries(log).map(({ reason }) => reason),
    ['reversal_backlog', 'link_limit'],
  )
})
