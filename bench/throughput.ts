import { execFileSync } from 'node:child_process'
import { statSync } from 'node:fs'
import { join } from 'node:path'
import { pathToFileURL } from 'node:url'
import { getSqlitePath } from '../src/app/open-store.ts'
import { loadConfig } from '../src/config/load-config.ts'
import { openDatabase } from '../src/store/sqlite/schema.ts'
import { startServerProcess } from './child.ts'
import { BenchmarkEnvironment } from './environment.ts'
import { createHttpWorkers, type Workload } from './http-load.ts'
import { getMedian, getPercentile, measureLatencies } from './load.ts'
import {
  type BenchmarkOptions,
  compareRates,
  connectionCount,
  createAuthorizationMeasurement,
  type Measurement,
  measureHttpRate,
  measureRate,
  withEmptyLedger,
} from './rates.ts'
import { printRow } from './report.ts'
import { createSocketWorkers } from './socket-load.ts'
import { WorkloadFactory } from './workloads.ts'

const createSocketMeasurement = (environment: BenchmarkEnvironment, inFlightCount: number): Measurement =>
  withEmptyLedger(environment, (seconds) =>
    measureRate(
      createSocketWorkers(environment.gateway.addresses.acquirers[0]?.port as number, inFlightCount),
      seconds,
    ),
  )

export async function benchJsonApi(options: BenchmarkOptions): Promise<void> {
  await using environment = await BenchmarkEnvironment.start()
  const baselineScript = join(import.meta.dirname, 'baseline-server.ts')
  await using bare = await startServerProcess<{ http: string }>(
    [baselineScript],
    join(environment.directory, 'bare.log'),
  )
  const workloads = new WorkloadFactory(environment.apiKey)
  const cpuCores = { generator: 0, bare: 1 }
  const [, topRate = 0] = await compareRates(options, {
    'bare Fastify route': async (seconds) => {
      const [ownBefore, bareBeforeMs] = [process.cpuUsage(), bare.readCpuMs()]
      const rate = await measureHttpRate(bare.addresses.http, workloads.createEchoes(), seconds)
      const { user, system } = process.cpuUsage(ownBefore)
      cpuCores.generator = (user + system) / 1e6 / seconds
      cpuCores.bare = (bare.readCpuMs() - bareBeforeMs) / 1000 / seconds
      return rate
    },
    authorizations: createAuthorizationMeasurement(environment),
    'raw socket authorizations': createSocketMeasurement(environment, connectionCount),
  })
  printRow('CPU of the bare route, at its top rate', cpuCores.bare, 'cores')
  printRow('CPU of the load generator meanwhile', cpuCores.generator, 'cores')
  printRow('peak memory of the gateway', environment.gateway.readPeakMemoryMb(), 'MB')

  await environment.controlSimulator('reset')
  using pool = await createHttpWorkers(environment.url, connectionCount, workloads.createPayments())
  const latencies = await measureLatencies(pool, topRate / 2, options.seconds * options.rounds)
  const [p50, p99] = [getMedian(latencies), getPercentile(latencies, 0.99)]
  printRow('p50 at half of the top rate', p50, 'ms')
  printRow('p99 at half of the top rate', p99, 'ms', [p99 / p50, 'p50'])
  const sequentialRate = await measureRate(
    createHttpWorkers(environment.url, 1, workloads.createPayments()),
    options.seconds,
  )
  printRow('one request alone', 1000 / sequentialRate, 'ms')
  const sequentialSocketRate = await createSocketMeasurement(environment, 1)(options.seconds)
  printRow('one request alone, on the socket', 1000 / sequentialSocketRate, 'ms')

  await environment.stopGateway()
  const path = getSqlitePath(loadConfig(environment.configPath))
  const database = openDatabase(path)
  const operationCount = database.prepare('SELECT count(*) FROM operations').pluck().get() as number
  database.close()
  printRow('stored for each payment', statSync(path).size / operationCount, 'bytes')
}

export async function benchRoutes(options: BenchmarkOptions): Promise<void> {
  await using environment = await BenchmarkEnvironment.start()
  const workloads = new WorkloadFactory(environment.apiKey)
  type RecordedPayments = ReturnType<WorkloadFactory['createRecordedPayments']>
  const measureAfterPayments = (
    operacion: string,
    createWorkload: (originals: RecordedPayments) => Workload,
  ): Measurement =>
    withEmptyLedger(environment, async (seconds) => {
      const originals = workloads.createRecordedPayments(operacion)
      await measureHttpRate(environment.url, originals, seconds)
      return measureHttpRate(environment.url, createWorkload(originals), seconds)
    })
  await compareRates(options, {
    authorizations: createAuthorizationMeasurement(environment),
    'raw socket authorizations': createSocketMeasurement(environment, connectionCount),
    replays: measureAfterPayments('COMPRA', ({ requests }) => workloads.createReplays(requests)),
    'GET by id': measureAfterPayments('COMPRA', ({ ids }) => workloads.createReads(ids)),
    captures: measureAfterPayments('PREAUTORIZACION', ({ ids }) =>
      workloads.createFollowUps('captures', ids),
    ),
    refunds: measureAfterPayments('COMPRA', ({ ids }) => workloads.createFollowUps('refunds', ids)),
    'captures that are not final': measureAfterPayments('PREAUTORIZACION', ({ ids }) =>
      workloads.createFollowUps('captures', ids, '{"monto":"5.00","final":false}'),
    ),
    increments: measureAfterPayments('PREAUTORIZACION', ({ ids }) =>
      workloads.createFollowUps('increments', ids, '{"monto":"5.00"}'),
    ),
    'partial reversals': measureAfterPayments('PREAUTORIZACION', ({ ids }) =>
      workloads.createFollowUps('reversals', ids, '{"monto":"5.00"}'),
    ),
    verifications: withEmptyLedger(environment, (seconds) =>
      measureHttpRate(environment.url, workloads.createPayments('VERIFICACION'), seconds),
    ),
    'holds with an expiry': withEmptyLedger(environment, (seconds) =>
      measureHttpRate(environment.url, workloads.createExpiringHolds(), seconds),
    ),
    'raw ISO endpoint': withEmptyLedger(environment, (seconds) =>
      measureHttpRate(environment.url, workloads.createRawIsoRequests(), seconds),
    ),
    'requested reversals': measureAfterPayments('COMPRA', ({ ids }) =>
      workloads.createFollowUps('reversals', ids),
    ),
    'list pages of 50': (seconds) =>
      measureHttpRate(environment.url, workloads.createListRequests('limite=50'), seconds),
    'the simulator alone': withEmptyLedger(environment, (seconds) =>
      measureRate(createSocketWorkers(environment.simulator.addresses.port, connectionCount), seconds),
    ),
  })
}

export async function benchTokens(options: BenchmarkOptions): Promise<void> {
  await using environment = await BenchmarkEnvironment.start()
  const workloads = new WorkloadFactory(environment.apiKey)
  const tokenIds: string[] = []
  await measureHttpRate(environment.url, workloads.createTokens(tokenIds), options.seconds)
  printRow('stored tokens', tokenIds.length, 'tokens')
  await compareRates(options, {
    'PAN payments': createAuthorizationMeasurement(environment),
    'token payments': withEmptyLedger(environment, (seconds) =>
      measureHttpRate(environment.url, workloads.createTokenPayments(tokenIds), seconds),
    ),
  })
}

export async function benchSlowDisk(options: BenchmarkOptions): Promise<void> {
  await using baseline = await BenchmarkEnvironment.start()
  const library = join(baseline.directory, 'slow-disk.so')
  execFileSync('cc', ['-shared', '-fPIC', '-o', library, join(import.meta.dirname, 'slow-disk.c')])
  await using slow = await BenchmarkEnvironment.start({ gatewayEnv: { LD_PRELOAD: library } })
  await compareRates(options, {
    authorizations: createAuthorizationMeasurement(baseline),
    '1 ms added to each fsync': createAuthorizationMeasurement(slow),
  })
}

export async function benchSlowIssuer(options: BenchmarkOptions): Promise<void> {
  await using baseline = await BenchmarkEnvironment.start()
  await using slow = await BenchmarkEnvironment.start({ simulatorFlags: ['--delay-ms', '200'] })
  const payments = new WorkloadFactory(slow.apiKey).createPayments()
  await compareRates(options, {
    authorizations: createAuthorizationMeasurement(baseline),
    'issuer takes 200 ms, 3,000 connections': withEmptyLedger(slow, (seconds) =>
      measureRate(createHttpWorkers(slow.url, 3000, payments), seconds, 1000),
    ),
  })
  printRow('peak memory of that gateway', slow.gateway.readPeakMemoryMb(), 'MB')
}

export async function benchPostgres(options: BenchmarkOptions): Promise<void> {
  // test/postgres/cluster.ts has no type annotations, so a dynamic import keeps it out of the type check.
  const cluster = pathToFileURL(join(import.meta.dirname, '../test/postgres/cluster.ts'))
  const server: { url: string; stop(): Promise<void> } = await (await import(cluster.href)).startCluster()
  await using cleanUp = new AsyncDisposableStack()
  cleanUp.defer(() => server.stop())
  await using sqlite = await BenchmarkEnvironment.start()
  await using shared = await BenchmarkEnvironment.start({ postgres: server.url })
  await compareRates(options, {
    SQLite: createAuthorizationMeasurement(sqlite),
    'PostgreSQL, one node': createAuthorizationMeasurement(shared),
  })
}
