import { mkdtempDisposable, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { stringify } from 'yaml'
import { ConsoleUsers, type NewConsoleUser } from '../admin/console-users.ts'
import { ClientAdmin } from '../clients/client-admin.ts'
import { initDirectory } from '../config/init.ts'
import { type Config, loadConfig } from '../config/load-config.ts'
import { PayShieldSimulator } from '../hsm-sim/simulator.ts'
import { type Simulator, startSimulator } from '../issuer-sim/index.ts'
import type { Logger } from '../runtime/logger.ts'
import { type Daemon, startDaemon } from './daemon.ts'
import { demoSecurity, importDemoKeys } from './demo-security.ts'
import { getCurrentActor, openStore } from './open-store.ts'

export interface Demo extends AsyncDisposable {
  daemon: Daemon
  simulator: Simulator
  hsm: PayShieldSimulator | undefined
  apiKey: string
  login: NewConsoleUser
  configPath: string
}

export interface DemoOptions {
  port?: number | undefined
  /** Adds a simulated payShield, with MACs, PIN translation and key exchange. */
  usesHsm?: boolean | undefined
  log: Logger
  /** Receives one line for each ISO message. */
  trace(line: string): void
}

/** Starts a gateway, a simulated issuer and a client in a temporary directory, which is deleted on disposal. */
export async function startDemo({ port, usesHsm, log, trace }: DemoOptions): Promise<Demo> {
  await using resources = new AsyncDisposableStack()
  const directory = resources.use(await mkdtempDisposable(join(tmpdir(), 'autorizador-demo-')))
  const hsm = usesHsm
    ? resources.adopt(await PayShieldSimulator.start(), (device) => device.close())
    : undefined
  const security = hsm && demoSecurity
  const simulator = resources.use(
    await withDefaultPorts((selectPort) =>
      startSimulator({
        port: selectPort(8583),
        httpPort: selectPort(8584),
        cardChecks: true,
        trace,
        ...security?.simulator,
      }),
    ),
  )
  const configPath = initDirectory(directory.path).config
  const writeConfig = async (selectPort: (port: number) => number): Promise<Config> => {
    const file = {
      dataDir: './data',
      masterKeyFile: './master.key',
      http: { port: port ?? selectPort(8080) },
      admin: { port: selectPort(8081) },
      securityModule: hsm && { type: 'payshield', ...hsm.address },
      issuers: [
        {
          name: 'simulator',
          host: '127.0.0.1',
          port: simulator.port,
          profile: 'demo',
          confirm: 'inquiry',
          quietMs: 3000,
          ...security?.issuer,
        },
      ],
      acquirers: [{ client: 'demo', port: selectPort(9583), ...security?.listener }],
    }
    await writeFile(configPath, stringify(file))
    return loadConfig(configPath)
  }

  const initialConfig = await writeConfig(() => 0)
  const opened = resources.use(await openStore(initialConfig))
  if (hsm) await importDemoKeys(initialConfig, opened, hsm)
  const { apiKey } = await new ClientAdmin(opened.store, opened.keyring, getCurrentActor()).add('demo')
  const login = await new ConsoleUsers(opened.store).add('demo', getCurrentActor(), 'operator')
  const daemon = await withDefaultPorts(async (selectPort) =>
    startDaemon(await writeConfig(selectPort), { log }),
  )
  resources.defer(daemon.stop)
  await daemon.gateway.waitUntilConnected()

  const started = resources.move()
  return {
    daemon,
    simulator,
    hsm,
    apiKey,
    login,
    configPath,
    [Symbol.asyncDispose]: () => started.disposeAsync(),
  }
}

/** The default ports make the docs' examples work unchanged. If one is in use, `start` runs again with port 0. */
function withDefaultPorts<Started>(
  start: (selectPort: (port: number) => number) => Promise<Started>,
): Promise<Started> {
  return start((port) => port).catch(() => start(() => 0))
}
