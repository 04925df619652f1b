import { openStore } from '../src/app/open-store.ts'
import { loadConfig } from '../src/config/load-config.ts'
import { waitUntil } from '../test/support/wait-until.ts'
import { runCli } from './child.ts'
import { BenchmarkEnvironment } from './environment.ts'
import { fillStore } from './fill.ts'
import { createHttpWorkers } from './http-load.ts'
import { getMedian } from './load.ts'
import {
  type BenchmarkOptions,
  compareRates,
  createAuthorizationMeasurement,
  type Measurement,
  measureHttpRate,
  measureRate,
  warmUpSeconds,
} from './rates.ts'
import { printRow } from './report.ts'
import { WorkloadFactory } from './workloads.ts'

async function measureMedianMs(
  run: () => Promise<unknown>,
  before?: () => Promise<unknown>,
): Promise<number> {
  const durationsMs = []
  for (let count = 0; count < 5; count++) {
    await before?.()
    const startMs = performance.now()
    await run()
    durationsMs.push(performance.now() - startMs)
  }
  return getMedian(durationsMs)
}

const measureStartupMs = (environment: BenchmarkEnvironment): Promise<number> =>
  measureMedianMs(
    () => environment.startGateway(),
    () => environment.stopGateway(),
  )

export async function benchLargeStore(options: BenchmarkOptions): Promise<void> {
  await using small = await BenchmarkEnvironment.start()
  await using large = await BenchmarkEnvironment.start()
  await fillStore(small, 1000)
  await fillStore(large, options.stored)
  const stored = `${options.stored.toLocaleString('en')} stored`
  const [smallMs, largeMs] = [await measureStartupMs(small), await measureStartupMs(large)]
  printRow('from start to ready, 1,000 stored', smallMs, 'ms')
  printRow(`from start to ready, ${stored}`, largeMs, 'ms', [largeMs / smallMs, '1,000 stored'])

  const lastWeek = new Date(Date.now() - 7 * 86_400_000).toISOString()
  const createListMeasurement =
    ({ url, apiKey }: BenchmarkEnvironment): Measurement =>
    (seconds) =>
      measureRate(
        createHttpWorkers(url, 1, new WorkloadFactory(apiKey).createListRequests(`hasta=${lastWeek}`)),
        seconds / 2,
      )
  await compareRates(options, {
    'list pages, 1,000 stored': createListMeasurement(small),
    [`list pages, ${stored}`]: createListMeasurement(large),
  })

  const measureEmptyStore: Measurement = async (seconds) => {
    await using empty = await BenchmarkEnvironment.start()
    await createAuthorizationMeasurement(empty)(warmUpSeconds)
    return await createAuthorizationMeasurement(empty)(seconds)
  }
  await compareRates(options, {
    'empty store': measureEmptyStore,
    [stored]: createAuthorizationMeasurement(large),
  })
  printRow(`peak memory, ${stored}`, large.gateway.readPeakMemoryMb(), 'MB')
}

export async function benchBacklog({ seconds }: BenchmarkOptions): Promise<void> {
  await using environment = await BenchmarkEnvironment.start()
  await environment.controlSimulator('emit', '91', '--applied', '--count', 'all')
  await environment.controlSimulator('emit', 'lost-reversal', '--count', 'all')
  const indeterminatePayments = {
    ...new WorkloadFactory(environment.apiKey).createPayments(),
    isSuccess: () => true,
  }
  await measureHttpRate(environment.url, indeterminatePayments, seconds * 2)

  await using opened = await openStore(loadConfig(environment.configPath))
  const countPendingReversals = async (): Promise<number> =>
    (await opened.store.queries.countPendingReversals()).reduce((sum, { count }) => sum + count, 0)
  await environment.stopGateway()
  const reversalCount = await countPendingReversals()
  await environment.controlSimulator('clear')
  await environment.startGateway()
  const startMs = performance.now()
  await waitUntil('no reversal is pending', async () => (await countPendingReversals()) === 0, {
    timeoutMs: 600_000,
    intervalMs: 250,
  })
  const perSecond = (reversalCount / (performance.now() - startMs)) * 1000
  printRow(`${reversalCount.toLocaleString('en')} pending reversals, confirmed`, perSecond, '/s')
}

export async function benchCommands(): Promise<void> {
  await using environment = await BenchmarkEnvironment.start()
  const day = ['--from', '2020-01-01T00:00:00Z', '--to', '2020-01-02T00:00:00Z']
  const runs = {
    '--help': () => runCli('--help'),
    'iso encode': () => runCli('iso', 'encode', '{"mti":"0800","fields":{"70":"301"}}'),
    'sim book': () => environment.controlSimulator('book'),
    'client list': () => environment.runCliWithConfig('client', 'list'),
    status: () => environment.runCliWithConfig('status'),
    'reversal list': () => environment.runCliWithConfig('reversal', 'list'),
    export: () => environment.runCliWithConfig('export', ...day),
  }
  for (const [name, run] of Object.entries(runs)) printRow(name, await measureMedianMs(run), 'ms')
}
