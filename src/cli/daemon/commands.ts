import { setFlagsFromString } from 'node:v8'
import type { Command } from 'commander'
import { addConfigOption, addStoreCommand, type ConfigOptions, createIntegerParser } from '../options.ts'
import { printResult } from '../output.ts'
import { waitForStopSignal } from '../signals.ts'

const logDrainMs = 3000

export function addDaemonCommands(program: Command): void {
  program
    .command('demo')
    .description('run a gateway, a simulated issuer and a demo client on loopback, with no set-up')
    .option('--tour', 'make a payment, retry it, force a 91, follow it to REVERSADA, and exit')
    .option('--hsm', 'add a simulated payShield, for MACs, PIN translation and key exchange')
    .option(
      '--port <number>',
      "the API's port (default: 8080, or a free one)",
      createIntegerParser(0, 65_535),
    )
    .action(async (options) => (await import('./demo.ts')).runDemo(options))

  program
    .command('init')
    .description('write a commented configuration and a master key')
    .argument('[dir]', 'the output directory', '.')
    .option('--json', 'print JSON')
    .action(async (outputDirectory: string, { json }: { json?: boolean }) => {
      const files = (await import('../../config/init.ts')).initDirectory(outputDirectory)
      printResult(json, files, () => [
        `Wrote ${files.config} and ${files.masterKey}. Back the key up: the store cannot be opened without it.`,
        'Next:',
        `  autorizador client add shop --config ${files.config}`,
        `  autorizador serve --config ${files.config}`,
      ])
    })

  addStoreCommand(
    program.command('config').description('validate the configuration'),
    'check',
    'validate the file and its profiles, certificates and master key, without starting the gateway',
  ).action(async (options) => (await import('./check-config.ts')).checkConfig(options))

  addStoreCommand(program, 'reload', 'make every running node apply its configuration file').action(
    async (options) => (await import('./reload.ts')).reloadNodes(options),
  )

  addConfigOption(program.command('serve').description('run the gateway until SIGTERM')).action(serveCommand)
}

async function serveCommand({ config: path }: ConfigOptions): Promise<void> {
  const stopSignal = waitForStopSignal()
  // Without a listener, SIGHUP from a closed terminal or a log rotator would kill payments in flight.
  process.on('SIGHUP', () => {})
  const [{ loadConfig }, { startDaemon }, { createLogger }] = await Promise.all([
    import('../../config/load-config.ts'),
    import('../../app/daemon.ts'),
    import('../../app/create-logger.ts'),
  ])
  const config = loadConfig(path)
  const log = createLogger(config)
  const setLogLevel = (level = 'info'): void => {
    log.level = level
  }
  const starting = startDaemon(config, { log, setLogLevel })
  process.on('SIGHUP', () =>
    starting.then(
      ({ reload }) => reload(),
      () => {},
    ),
  )
  const daemon = await starting
  // With many requests in flight, V8 pretenures their objects, which then retain completed requests.
  setFlagsFromString('--no-allocation-site-pretenuring')
  // Logged at every `logLevel`: with port 0, only this line reports the addresses.
  log.child({}, { level: 'info' }).info(daemon.addresses, 'listening')
  log.flush()
  await stopSignal
  log.info({}, 'stopping')
  await daemon.stop()
  log.info({}, 'stopped')
  // If stdout is not read, buffered log lines would prevent the process from exiting.
  setTimeout(() => {
    log.discardBufferedLines()
    process.exit()
  }, logDrainMs).unref()
}
