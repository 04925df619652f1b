import { Readable } from 'node:stream'
import t from 'tap'
import { reconcileStatement } from '../../src/admin/reconcile-statement.ts'
import { resolveStatementIssuer } from '../../src/config/resolve-statements.ts'
import { addElapsedMs, mergeClockSteps } from '../../src/domain/clock-steps.ts'
import { recordTypes } from '../../src/store/record-types.ts'
import { Store } from '../../src/store/store.ts'
import { createSteppableClock } from '../acquirer/support.ts'
import { startSettlementScenario } from '../settlement/support.ts'
import { waitUntil } from '../support/wait-until.ts'
import { createOperatorContext, isAwaitingStatement } from './support.ts'

t.setTimeout(60_000)
t.jobs = 2

const quietMs = 600_000

/** A payment that the host has not posted, followed by a forward step of twice `quietMs`, and a restart. */
async function startAfterStep(t, confirm) {
  const clock = createSteppableClock()
  const scenario = await startSettlementScenario(t, {
    issuer: { confirm, quietMs, statement: { skewSeconds: 0 } },
    dependencies: { clock },
  })
  scenario.simulator.emit('91')
  const payment = await scenario.waitForState(await scenario.shop.pay(), isAwaitingStatement)
  clock.step(2 * quietMs)
  await waitUntil('the step is stored', () =>
    scenario.gateway.store.queries.findRecord(recordTypes.clockSteps.name),
  )
  await scenario.daemon.stop()
  await scenario.start()
  return { scenario, clock, payment }
}

t.test('a forward step does not shorten quietMs for a statement that another process applies', async (t) => {
  const { scenario, clock } = await startAfterStep(t, 'statement')
  const operator = {
    ...createOperatorContext(scenario),
    store: new Store(scenario.gateway.store.driver, clock),
  }
  const issuer = resolveStatementIssuer(scenario.config, scenario.config.issuers[0])
  const previewEmptyStatement = () =>
    reconcileStatement(
      operator,
      { name: 'day.csv', bytes: Readable.from([Buffer.from('rrn,amount\n')]), writtenAtMs: clock.nowMs() },
      { issuer, period: { fromMs: 0, toMs: clock.nowMs() }, trustsAbsence: true },
    )
  t.match(await previewEmptyStatement(), { reversals: { confirm: 0 }, waiting: [{ reason: 'quiet' }] })
  clock.advance(quietMs + 60_000)
  t.equal((await previewEmptyStatement()).reversals.confirm, 1)
})

t.test('a forward step before a restart does not shorten quietMs for batch totals', async (t) => {
  const { scenario, clock, payment } = await startAfterStep(t, 'totals')
  t.equal((await scenario.settleInProcess()).status, 'balanced')
  t.equal((await scenario.shop.get(payment.id)).estado, 'INDETERMINADA')
  clock.advance(quietMs + 60_000)
  await scenario.settleInProcess()
  t.equal((await scenario.shop.get(payment.id)).estado, 'REVERSADA')
})

t.test('only steps within a wait extend it, and a backward step undoes them', async (t) => {
  const steps = [
    { fromMs: 100, toMs: 200 },
    { fromMs: 150, toMs: 300 },
    { fromMs: 310, toMs: 400 },
  ]
  const merged = mergeClockSteps(steps, 1000)
  t.same(
    [0, 90, 250, 400].map((startMs) => addElapsedMs(startMs, 30, merged)),
    [30, 410, 420, 430],
  )
  t.same(mergeClockSteps(steps, 120), [{ fromMs: 100, toMs: 120 }])
})
