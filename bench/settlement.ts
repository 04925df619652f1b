import assert from 'node:assert'
import { requestSettlement } from '../src/admin/batches.ts'
import { openStore } from '../src/app/open-store.ts'
import { loadConfig } from '../src/config/load-config.ts'
import { seqOverlap } from '../src/gateway/settlement/close-batch.ts'
import { findClosedBatch, readLastSeq } from '../src/store/batch-queries.ts'
import { recordTypes } from '../src/store/record-types.ts'
import { waitUntil } from '../test/support/wait-until.ts'
import { BenchmarkEnvironment } from './environment.ts'
import { fillStore } from './fill.ts'
import { type BenchmarkOptions, createAuthorizationMeasurement, warmUpSeconds } from './rates.ts'
import { printRow } from './report.ts'

const pollOptions = { timeoutMs: 600_000, intervalMs: 20 }

/**
 * Totals one batch of `stored` sales while payments continue at their top rate. The daemon starts with none of them
 * added up, so the first phase times all the work that it would spread over a day. The host has none of the sales,
 * so its balance status is ignored.
 */
export async function benchTotals({ stored, seconds }: BenchmarkOptions): Promise<void> {
  await using environment = await BenchmarkEnvironment.start({
    issuer: { purchaseMti: '0200', confirm: 'totals' },
  })
  await fillStore(environment, stored)
  await using opened = await openStore(loadConfig(environment.configPath))
  const { store } = opened
  const lastStoredSeq = await readLastSeq(store)
  const measurePayments = createAuthorizationMeasurement(environment)
  const readPartialTotals = async () =>
    (await store.queries.findRecord(recordTypes.openBatch.formatName('main')))?.value.partialTotals

  await measurePayments(warmUpSeconds)
  const baselineRate = await measurePayments(Math.min(seconds, 3))
  assert.equal(await readPartialTotals(), undefined, 'the baseline overlapped the first partial totals')
  const baselineMb = environment.gateway.readPeakMemoryMb()
  printRow('payments before', baselineRate, '/s')

  /** Prints the duration of the work between `hasStarted` and `hasEnded`, and the rate of payments during it. */
  async function measurePhase(
    name: string,
    hasStarted: () => Promise<unknown>,
    hasEnded: () => Promise<unknown>,
  ) {
    let [startMs, endMs] = [0, 0]
    const timing = (async () => {
      await waitUntil(`${name} have started`, hasStarted, pollOptions)
      startMs = performance.now()
      await waitUntil(`${name} are stored`, hasEnded, pollOptions)
    })().finally(() => {
      endMs = performance.now()
    })
    const rates: number[] = []
    while (endMs === 0) {
      const rate = await measurePayments(1)
      if (startMs > 0) rates.push(rate)
    }
    await timing
    const rate = rates.reduce((sum, each) => sum + each) / rates.length
    printRow(name, endMs - startMs, 'ms')
    printRow('  payments meanwhile', rate, '/s', [rate / baselineRate, 'before'])
  }

  await measurePhase('background totals of the stored sales', readPartialTotals, async () => {
    const { nextSeq = 0 } = (await readPartialTotals()) ?? {}
    return nextSeq >= lastStoredSeq - seqOverlap
  })
  let number = 0
  const readCurrencies = async () => (await findClosedBatch(store, 'main', number))?.currencies
  const requestClosing = async () => {
    number = await requestSettlement({ store, actor: 'bench' }, 'main', new Date().toISOString().slice(0, 10))
    return true
  }
  await measurePhase('final totals, from settle', requestClosing, readCurrencies)
  const currencies = Object.values((await readCurrencies()) ?? {})
  const count = currencies.reduce((sum, { totals }) => sum + totals.debit.count, 0)
  assert(count >= stored, `the totals have ${count} sales, fewer than stored=${stored}`)
  printRow('sales in the totals', count, '')
  const peakMb = environment.gateway.readPeakMemoryMb()
  printRow('peak memory', peakMb, 'MB', [peakMb / baselineMb, 'before'])
}
