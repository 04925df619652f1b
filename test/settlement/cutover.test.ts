import t from 'tap'
import { listClosedBatches } from '../../src/store/batch-queries.ts'
import { recordTypes } from '../../src/store/record-types.ts'
import { createSteppableClock } from '../acquirer/support.ts'
import { startMockHost } from '../support/mock-host.ts'
import { waitUntil } from '../support/wait-until.ts'
import { startSettlementScenario } from './support.ts'

t.setTimeout(60_000)
t.jobs = 4

/** A gateway with `cutover: "23:00"`, whose clock starts at 22:50 on 2027-03-10. */
async function startBeforeCutover(t, { hostCutover, port }) {
  const clock = createSteppableClock(Date.parse('2027-03-10T22:50:00Z'))
  const scenario = await startSettlementScenario(t, {
    simulator: { cutover: hostCutover, clock },
    issuer: { cutover: '23:00', ...(port && { port }) },
    dependencies: { clock },
  })
  const { store } = scenario.gateway
  const readOpenBatch = async () =>
    (await store.queries.findRecord(recordTypes.openBatch.formatName('main')))?.value
  const waitForOpenBatch = (businessDate, number) =>
    waitUntil(`batch ${number} of ${businessDate} is open, and the others are settled`, async () => {
      const open = await readOpenBatch()
      return open?.businessDate === businessDate && open.number === number && open.firstUnsettled === number
    })
  await scenario.shop.pay()
  await waitForOpenBatch('2027-03-10', 1)
  return {
    ...scenario,
    waitForOpenBatch,
    stepTo: (time) => clock.step(Date.parse(`2027-03-${time}Z`) - clock.nowMs()),
    /** Each closed batch as `[date, cause, count of sales, balance status]`, oldest first. */
    listBatches: async () =>
      (await listClosedBatches(store, 'main', 10)).reverse().map(({ businessDate, cause, currencies }) => {
        const { totals, response } = currencies[928] ?? {}
        return [businessDate, cause, totals?.debit.count, response?.status]
      }),
  }
}

t.test("a host's date that changes after the cutover time only dates the open batch", async (t) => {
  const { shop, stepTo, waitForOpenBatch, listBatches } = await startBeforeCutover(t, {
    hostCutover: '23:00',
  })
  stepTo('10T23:01')
  await waitForOpenBatch('2027-03-10', 2)
  await shop.pay()
  await waitForOpenBatch('2027-03-11', 2)
  stepTo('11T23:01')
  await waitForOpenBatch('2027-03-11', 3)
  t.same(await listBatches(), [
    ['2027-03-10', 'schedule', 1, 'balanced'],
    ['2027-03-11', 'schedule', 1, 'balanced'],
  ])
})

t.test("a host's date that changes before the cutover time replaces that day's cutover", async (t) => {
  const { shop, stepTo, waitForOpenBatch, listBatches, settleInProcess } = await startBeforeCutover(t, {
    hostCutover: '22:55',
  })
  stepTo('10T22:56')
  await shop.pay()
  await waitForOpenBatch('2027-03-11', 2)
  stepTo('10T23:01')
  await shop.pay()
  await settleInProcess()
  await shop.pay()
  stepTo('11T23:01')
  await waitForOpenBatch('2027-03-11', 4)
  t.same(await listBatches(), [
    ['2027-03-10', 'hostDate', 1, 'balanced'],
    ['2027-03-11', 'operator', 2, 'balanced'],
    ['2027-03-11', 'schedule', 1, 'balanced'],
  ])
})

t.test('the cutover waits for a host whose clock is a few seconds behind', async (t) => {
  const { shop, stepTo, waitForState, waitForOpenBatch, listBatches } = await startBeforeCutover(t, {
    hostCutover: '23:00:02',
  })
  stepTo('10T22:59:57')
  let oldDateCount = 1
  await waitUntil(
    'a payment has the new date',
    async () => {
      const { assignment } = await waitForState(await shop.pay(), 'APROBADA')
      if (assignment.hostDate === '2027-03-11') return true
      oldDateCount++
    },
    { intervalMs: 200 },
  )
  await waitForOpenBatch('2027-03-11', 2)
  t.same(await listBatches(), [['2027-03-10', 'hostDate', oldDateCount, 'balanced']])
})

t.test("a host's cutover message after the cutover time closes no second batch", async (t) => {
  const host = await startMockHost(t)
  const { stepTo, waitForOpenBatch, listBatches } = await startBeforeCutover(t, { port: host.port })
  stepTo('10T23:01')
  await waitForOpenBatch('2027-03-11', 2)
  for (const mti of ['0800', '0801'])
    t.equal((await host.sendRequest(mti, { 11: '000001', 70: '201' })).fields[39], '00')
  await waitForOpenBatch('2027-03-11', 2)
  t.equal((await listBatches()).length, 1)
})
