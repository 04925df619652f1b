import { hostname } from 'node:os'
import { createAdminQueries } from '../admin/admin-queries.ts'
import { createActionRunner } from '../admin/operator-actions.ts'
import type { Config } from '../config/load-config.ts'
import { resolveDaemonSettings } from '../config/resolve-settings.ts'
import { Gateway } from '../gateway/gateway.ts'
import { attachOperationLogger } from '../gateway/operation-logger.ts'
import { createHttpServer } from '../json-facade/server.ts'
import { type Clock, systemClock } from '../runtime/clock.ts'
import type { Logger } from '../runtime/logger.ts'
import { formatAddress, type Network, systemNetwork } from '../runtime/network.ts'
import { lockDataDirectory } from '../store/sqlite/directory-lock.ts'
import { type PostWebhook, postWebhook } from '../webhooks/dispatcher.ts'
import { AcquirerListeners } from './acquirer-listeners.ts'
import { startCertificateMonitor, type TlsSections } from './certificate-monitor.ts'
import { closeHttp, listenHttp, updateHttpCertificates, withListenError } from './http-listener.ts'
import { assertMasterKeyUsable, startMaintenanceTasks } from './maintenance-tasks.ts'
import { assertExchangedKeysStored, assertKeysUsable, openSecurity } from './open-security.ts'
import { openDriver, openStore } from './open-store.ts'
import { ReloadController } from './reload-controller.ts'
import { reconcileUpload } from './statements/reconcile-upload.ts'
import { prepareStatementWatchers } from './statements/watch-directories.ts'

/** Dependencies that tests may replace. */
export interface DaemonDependencies {
  log: Logger
  clock?: Clock
  network?: Network
  post?: PostWebhook
  openDriver?: typeof openDriver
  setLogLevel?(level: Config['logLevel']): void
}

export interface Addresses {
  /** A URL. */
  http: string
  /** The URL of the console, when there is one. */
  admin?: string
  acquirers: { client: string; address: string; port: number }[]
  /** The issuers that have `listen`, if there are any. */
  issuers?: { name: string; address: string; port: number }[]
}

export interface Daemon {
  gateway: Gateway
  addresses: Addresses
  /** Applies the configuration file. Resolves to the reason why nothing was changed, or to null. */
  reload(): Promise<string | null>
  /** Stops accepting requests, completes those in progress, and signs off. */
  stop(): Promise<void>
}

type DaemonSettings = ReturnType<typeof resolveDaemonSettings>

export async function startDaemon(config: Config, dependencies: DaemonDependencies): Promise<Daemon> {
  const { log, clock = systemClock, network = systemNetwork, post = postWebhook } = dependencies
  const settings = resolveDaemonSettings(config)
  const { issuers, acquirers, http, admin } = settings

  let currentConfig = config

  // Disposed in reverse order, both after a failed start and on `stop`.
  await using resources = new AsyncDisposableStack()
  if (config.postgres === undefined) resources.use(lockDataDirectory(config.dataDir))
  const { store, keyring } = resources.use(
    await openStore(config, clock, dependencies.openDriver ?? openDriver),
  )
  const nodeName = config.postgres === undefined ? 'local' : `${hostname()}:${process.pid}`
  const security = resources.use(await openSecurity(config, { store, keyring, clock, network, log }))
  await assertKeysUsable(config, settings, security)
  const tracer =
    config.tracing &&
    resources.use(new (await import('./otlp-tracer.ts')).OtlpTracer(config.tracing, { nodeName, clock, log }))
  const gateway = new Gateway({
    tracer,
    security,
    nodeName,
    issuers,
    store,
    keyring,
    clock,
    network,
    post,
    log,
  })
  attachOperationLogger(gateway.events, log)
  // Created before the gateway starts, so that the metrics count the operations that it recovers.
  const adminApp =
    admin &&
    (await import('../console/server.ts')).createAdminServer({
      queries: createAdminQueries(gateway),
      runAction: createActionRunner(gateway),
      reconcileUpload: (upload) => reconcileUpload(currentConfig, upload),
      isBehindProxy: config.admin?.behindTlsProxy === true,
      events: gateway.events,
      clock,
      nodeName,
      log,
      tls: admin.tls,
      isSecure: admin.tls !== undefined || config.admin?.behindTlsProxy === true,
    })
  resources.defer(() => gateway.stop())
  await gateway.start()
  resources.use(startMaintenanceTasks(() => currentConfig, gateway, log))
  let statementWatchers = prepareStatementWatchers(config, gateway, log)()
  resources.defer(() => statementWatchers[Symbol.asyncDispose]())
  let certificateMonitor = startCertificateMonitor(gateway, nodeName, listTlsSections(settings), log)
  resources.defer(() => certificateMonitor[Symbol.asyncDispose]())

  let isServing = false
  const isReady = (): boolean => isServing && gateway.isReady
  const httpApp = createHttpServer({ payments: gateway.payments, log, tls: http.tls, isReady })
  const listeners = new AcquirerListeners(gateway, { network, log, security })
  resources.defer(async () => {
    isServing = false
    await Promise.all([
      closeHttp(httpApp, gateway),
      adminApp && closeHttp(adminApp, gateway),
      listeners.close(),
    ])
  })
  const addresses: Addresses = {
    http: await withListenError(config, 'http', listenHttp(httpApp, http)),
    acquirers: [],
  }
  if (admin && adminApp) addresses.admin = await withListenError(config, 'admin', listenHttp(adminApp, admin))
  const initialListeners = await listeners.prepareChange(config, acquirers)
  initialListeners.commit()
  addresses.acquirers = listeners.listAddresses()
  for (const [index, { name, link }] of gateway.issuers.entries()) {
    const address = await withListenError(config, `issuers[${index}].listen`, link.listen())
    if (address === undefined) continue
    addresses.issuers ??= []
    addresses.issuers.push({ name, address: formatAddress(address), port: address.port })
  }

  async function applyConfig(nextConfig: Config): Promise<Addresses> {
    const next = resolveDaemonSettings(nextConfig)
    await assertMasterKeyUsable(nextConfig, gateway)
    await assertKeysUsable(nextConfig, next, security)
    const running = gateway.issuers.map((issuer) => issuer.settings)
    assertExchangedKeysStored(nextConfig, { running, next: next.issuers }, security)
    const startStatementWatchers = prepareStatementWatchers(nextConfig, gateway, log)
    const issuerChange = await gateway.reloader.prepareChange(next.issuers)
    const listenerChange = await listeners.prepareChange(nextConfig, next.acquirers).catch(async (error) => {
      await issuerChange.abort()
      throw error
    })
    issuerChange.commit()
    listenerChange.commit()
    currentConfig = nextConfig
    addresses.acquirers = listeners.listAddresses()
    updateHttpCertificates(httpApp, next.http)
    updateHttpCertificates(adminApp, next.admin)
    dependencies.setLogLevel?.(nextConfig.logLevel)
    await statementWatchers[Symbol.asyncDispose]()
    statementWatchers = startStatementWatchers()
    await certificateMonitor[Symbol.asyncDispose]()
    certificateMonitor = startCertificateMonitor(gateway, nodeName, listTlsSections(next), log)
    return addresses
  }
  const reloads = new ReloadController({ config, gateway, nodeName, log, applyConfig })
  resources.defer(() => reloads.stop())
  await reloads.start()
  isServing = true

  const started = resources.move()
  return { gateway, addresses, reload: () => reloads.reload(), stop: () => started.disposeAsync() }
}

function listTlsSections({ http, admin, issuers, acquirers }: DaemonSettings): TlsSections {
  return [
    ['http', http.tls],
    ['admin', admin?.tls],
    ...issuers.map(({ link }, index) => [`issuers[${index}]`, link.tls] as const),
    ...acquirers.map(({ tls }, index) => [`acquirers[${index}]`, tls] as const),
  ]
}
