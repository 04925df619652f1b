import t from 'tap'
import { buildDailyReport } from '../../src/admin/daily-report.ts'
import { writeRecords } from '../../src/admin/record-batches.ts'
import { pruneLatePostings, pruneShedMessages } from '../../src/app/record-retention.ts'
import { BatchAssigner } from '../../src/gateway/settlement/batch-assigner.ts'
import { updateOpenBatch } from '../../src/gateway/settlement/close-batch.ts'
import { rescheduleAfterClockStep } from '../../src/gateway/tasks/clock-step-recovery.ts'
import { findClosedBatch } from '../../src/store/batch-queries.ts'
import { recordTypes } from '../../src/store/record-types.ts'
import { buildRequest, createSteppableClock, startAcquirer } from '../acquirer/support.ts'
import { startSettlementScenario } from '../settlement/support.ts'
import { waitUntil } from '../support/wait-until.ts'

const dayMs = 86_400_000
const { signal } = new AbortController()

t.test('a digest is deleted after 366 days of both the wall clock and the verified time', async (t) => {
  const clock = { ...createSteppableClock(), getUnreadMs: () => 3000 }
  const { bank, gateway } = await startAcquirer(t, { dependencies: { clock } })
  const { store } = gateway
  t.equal(await bank.sendForCode(buildRequest()), '91')
  const shedAtMs = clock.nowMs()
  const countAfterPruning = async (verifiedDayCount) => {
    const value = shedAtMs + verifiedDayCount * dayMs
    await writeRecords(store, [{ name: recordTypes.verifiedTime.name, value }])
    await rescheduleAfterClockStep(gateway)
    await pruneShedMessages({ store, clock, signal })
    return store.queries.countRecords(recordTypes.shedMessages.prefix)
  }
  clock.advance(365 * dayMs)
  t.equal(await countAfterPruning(367), 1)
  clock.advance(2 * dayMs)
  t.equal(await countAfterPruning(365), 1)
  t.equal(await countAfterPruning(367), 0)
})

t.test('pruning keeps the late postings that the totals or a report need', async (t) => {
  const scenario = await startSettlementScenario(t)
  const { shop, gateway } = scenario
  const { store, clock, issuers } = gateway
  const [older, newer] = [await shop.pay({ monto: '1.00' }), await shop.pay({ monto: '20.00' })]
  await shop.pay({ monto: '300.00' })
  // As in a later batch, whose range starts after the older operation.
  const { seq: firstSeq } = await store.queries.findByRrn(newer.body.rrn)
  const { date } = issuers[0].calendar.findDay(store.nowMs())
  await updateOpenBatch({ store, issuer: issuers[0], batches: new BatchAssigner(store, undefined) }, () => ({
    firstSeq,
  }))
  for (const sale of [older, newer]) await shop.reverse(sale)
  for (const sale of [older, newer]) await scenario.waitForState(sale, 'REVERSADA')
  await pruneLatePostings({ store, clock, signal }, 'main')
  t.equal(await store.queries.countRecords(recordTypes.latePosting.prefix), 2, 'the batch has no totals yet')

  await scenario.settleInProcess()
  const report = await buildDailyReport(store, ['main'], date)
  await scenario.daemon.stop()
  await scenario.start()
  const restarted = scenario.gateway.store
  await waitUntil('the daemon prunes', async () => (await findClosedBatch(restarted, 'main', 1)).isPruned)
  t.equal(await restarted.queries.countRecords(recordTypes.latePosting.prefix), 1)
  t.same(await buildDailyReport(restarted, ['main'], date), report)
  t.match(report.rows, [{ net: '-299.00' }], 'both reversals, and the two sales in the range')
})
