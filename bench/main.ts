import { cpus } from 'node:os'
import { Argument, program } from 'commander'
import { createIntegerParser } from '../src/cli/options.ts'
import { benchCodec } from './codec.ts'
import { benchOverload } from './overload.ts'
import type { BenchmarkOptions } from './rates.ts'
import { printHeading, printRow } from './report.ts'
import { benchBacklog, benchCommands, benchLargeStore } from './scale.ts'
import { benchSecurity } from './security.ts'
import { benchTotals } from './settlement.ts'
import { benchStatement } from './statement.ts'
import {
  benchJsonApi,
  benchPostgres,
  benchRoutes,
  benchSlowDisk,
  benchSlowIssuer,
  benchTokens,
} from './throughput.ts'

function printCodecResults(): void {
  for (const { name, perSecond, ratio } of benchCodec()) {
    printRow(name, perSecond, '/s', ratio === undefined ? undefined : [ratio, 'iso_8583'])
  }
}

const sections: Record<string, (options: BenchmarkOptions) => void | Promise<void>> = {
  json: benchJsonApi,
  routes: benchRoutes,
  tokens: benchTokens,
  security: benchSecurity,
  'slow-disk': benchSlowDisk,
  'slow-issuer': benchSlowIssuer,
  overload: benchOverload,
  postgres: benchPostgres,
  backlog: benchBacklog,
  commands: benchCommands,
  codec: printCodecResults,
  // Runs last: filling the store enlarges this process, which slows the spawning of child processes.
  'large-store': benchLargeStore,
  totals: benchTotals,
  statement: benchStatement,
}

program
  .name('npm run bench --')
  .description('Measures on Linux, over loopback. slow-disk needs a C compiler, and postgres a PostgreSQL.')
  .addArgument(new Argument('[sections...]', 'default: all').choices(Object.keys(sections)))
  .option('--seconds <n>', 'duration of each measurement', createIntegerParser(1, 60), 3)
  .option('--rounds <n>', 'number of measurement rounds', createIntegerParser(1, 20), 3)
  .option('--stored <n>', 'operations in the large store', createIntegerParser(1000, 50_000_000), 5_000_000)
  .parse()

console.log(`Node.js ${process.version} on ${cpus().length} ${process.arch} cores`)
for (const name of program.args.length > 0 ? program.args : Object.keys(sections)) {
  printHeading(name)
  try {
    await sections[name]?.(program.opts())
  } catch (error) {
    console.log(`  not measured: ${(error as Error).message}`)
    process.exitCode = 1
  }
}
