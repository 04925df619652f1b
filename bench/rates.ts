import type { BenchmarkEnvironment } from './environment.ts'
import { createHttpWorkers, type Workload } from './http-load.ts'
import { getMedian, measureThroughput, type WorkerPool } from './load.ts'
import { printRow } from './report.ts'
import { WorkloadFactory } from './workloads.ts'

export interface BenchmarkOptions {
  seconds: number
  rounds: number
  stored: number
}

/** Runs for `seconds`, and returns the successful responses per second. */
export type Measurement = (seconds: number) => Promise<number>

export const connectionCount = 256
/** A new gateway reaches its top rate after this much load. */
export const warmUpSeconds = 5

export async function measureRate(
  poolPromise: Promise<WorkerPool>,
  seconds: number,
  rampMs = 0,
): Promise<number> {
  using pool = await poolPromise
  const { perSecond, successCount, failureCount } = await measureThroughput(pool, seconds, rampMs)
  if (failureCount > 0) console.log(`  (${failureCount} unexpected responses, ${successCount} successful)`)
  return perSecond
}

export const measureHttpRate = (url: string, workload: Workload, seconds: number): Promise<number> =>
  measureRate(createHttpWorkers(url, connectionCount, workload), seconds)

/** Resets the simulator's ledger before `measurement`, to bound the simulator's memory. */
export const withEmptyLedger =
  (environment: BenchmarkEnvironment, measurement: Measurement): Measurement =>
  async (seconds) => {
    await environment.controlSimulator('reset')
    return measurement(seconds)
  }

export const createAuthorizationMeasurement = (environment: BenchmarkEnvironment): Measurement =>
  withEmptyLedger(environment, (seconds) =>
    measureHttpRate(environment.url, new WorkloadFactory(environment.apiKey).createPayments(), seconds),
  )

/**
 * Prints each rate and its ratio to the first, and returns the rates. Measurements are interleaved, so that
 * CPU contention affects them equally. Each rate is the median of the rounds, after a warm-up round.
 */
export async function compareRates(
  options: BenchmarkOptions,
  measurements: Record<string, Measurement>,
): Promise<number[]> {
  const results = Object.entries(measurements).map(([name, measurement]) => ({
    name,
    measurement,
    rates: [] as number[],
  }))
  for (const { measurement } of results) await measurement(options.seconds)
  for (let round = 0; round < options.rounds; round++) {
    for (const { measurement, rates } of results) rates.push(await measurement(options.seconds))
  }
  const [base] = results
  return results.map(({ name, rates }) => {
    const ratio = getMedian(rates.map((rate, round) => rate / (base?.rates[round] as number)))
    printRow(name, getMedian(rates), '/s', name === base?.name ? undefined : [ratio, base?.name as string])
    return getMedian(rates)
  })
}
