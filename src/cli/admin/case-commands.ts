import type { Command } from 'commander'
import { addLimitOption, addStoreCommand } from '../options.ts'

const loadActions = () => import('./cases.ts')

export function addCaseCommands(program: Command): void {
  addStoreCommand(
    program.command('statement').description('inspect applied statements'),
    'list',
    'list the applied statements, and the gaps between them',
  ).action(async (options) => (await loadActions()).printStatements(options))

  const cases = program.command('case').description('list, annotate and close reconciliation cases')
  addLimitOption(addStoreCommand(cases, 'list', 'list the open cases with their notes, oldest first'))
    .option('--closed', 'list the closed cases instead')
    .option('--issuer <name>', "list only this issuer's cases")
    .action(async (options) => (await loadActions()).printCases(options))
  addStoreCommand(cases, 'note', 'add a note to a case')
    .argument('<id>', "the case's id")
    .argument('<text>', 'the note')
    .action(async (id, text, options) => (await loadActions()).annotateCaseCommand(id, text, options))
  addStoreCommand(cases, 'close', 'close a case; this changes no operation')
    .argument('<id>', "the case's id")
    .requiredOption('--note <text>', 'how the difference was resolved')
    .action(async (id, options) => (await loadActions()).closeCaseCommand(id, options))
}
