import t from 'tap'
import { openStore } from '../../src/app/open-store.ts'
import { parseIdSeq } from '../../src/domain/identifiers.ts'
import { BatchAssigner } from '../../src/gateway/settlement/batch-assigner.ts'
import { PartialTotalsBuilder } from '../../src/gateway/settlement/partial-totals.ts'
import { findClosedBatch } from '../../src/store/batch-queries.ts'
import { waitUntil } from '../support/wait-until.ts'
import { startSettlementScenario } from './support.ts'

t.jobs = 2

/** Returns a function that runs one round of partial totals on a second node, whose waits take no time. */
async function startSecondNode(t, scenario) {
  const opened = await openStore(scenario.config)
  t.teardown(() => opened[Symbol.asyncDispose]())
  const { store } = opened
  const [{ name, calendar, settings }] = scenario.gateway.issuers
  const issuer = { name, calendar, sendsTotals: true, settings: { ...settings, recentSeqCount: 0 } }
  let monotonicMs = 0
  const batches = new BatchAssigner(store, undefined)
  const builder = new PartialTotalsBuilder({
    store,
    issuer,
    batches,
    clock: { monotonicMs: () => monotonicMs },
  })
  return async () => {
    for (let pollCount = 0; pollCount < 4; pollCount++, monotonicMs += 10_000) await builder.poll()
  }
}

/** Delays each commit of an operation until `resume`. `paused` resolves at the first. */
function pauseCommits({ driver }) {
  const [paused, resumed] = [Promise.withResolvers(), Promise.withResolvers()]
  const commit = driver.commit.bind(driver)
  driver.commit = async (rows) => {
    if (rows.operations.length > 0) {
      paused.resolve()
      await resumed.promise
    }
    return commit(rows)
  }
  return { paused: paused.promise, resume: resumed.resolve }
}

const cases = {
  'an approval': { responseCode: undefined, delayedMti: '0200' },
  'the response to a reversal': { responseCode: '91', delayedMti: '0400' },
}
for (const [name, { responseCode, delayedMti }] of Object.entries(cases)) {
  t.test(`partial totals do not miss ${name} that a paused node commits later`, async (t) => {
    const scenario = await startSettlementScenario(t, {
      issuer: { reversalTimeoutMs: 30_000 },
      client: { deadlineMs: 60_000 },
    })
    const { shop, simulator, gateway } = scenario
    const runRound = await startSecondNode(t, scenario)
    if (responseCode) simulator.emit(responseCode, { applied: true })
    const sendResponse = scenario.holdRequests(delayedMti)
    const delayedPayment = shop.pay()
    await simulator.receives({ mti: delayedMti })
    simulator.script()
    await shop.pay()

    const { paused, resume } = pauseCommits(gateway.store)
    sendResponse()
    await paused
    await runRound()
    resume()
    const { body } = await delayedPayment
    await waitUntil(
      'no reversal is pending',
      async () => (await gateway.store.queries.countPendingReversals()).length === 0,
    )
    await runRound()

    t.hasStrict(await scenario.settleInProcess(), { status: 'balanced', gateway: { debit: { count: 2 } } })
    const { partialTotals } = await findClosedBatch(gateway.store, 'main', 1)
    t.ok(partialTotals.nextSeq > parseIdSeq(body.idAutorizacion), 'the partial totals cover its row')
  })
}
