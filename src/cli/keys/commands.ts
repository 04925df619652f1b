import { type Command, Option } from 'commander'
import { keyUsages } from '../../security-module/security-module.ts'
import { addStoreCommand, createIntegerParser } from '../options.ts'

const loadActions = () => import('./actions.ts')

const importHelp = `
Standard input holds one of:
  one or more clear components in hex, one per line, which are XORed
  with --kek: a TR-31 key block, or the key under that KEK in hex, with --kcv
  with --lmk: the key under a payShield's LMK, with --kcv`

export function addKeyCommands(program: Command): void {
  const key = program.command('key').description('manage the master key, and MAC and PIN keys')
  addStoreCommand(key, 'rotate', 'replace the master key')
    .option(
      '--to <file>',
      'only add a new key, read from this file or generated into it; both keys then work',
    )
    .addOption(
      new Option('--finish', 'after --to, once every node has the new key: revoke the old key').conflicts(
        'to',
      ),
    )
    .action(async (options) => (await import('./rotate.ts')).rotateKeyCommand(options))
  addStoreCommand(key, 'import', 'store a MAC, PIN, DUKPT or key-encrypting key, read from standard input')
    .argument('<name>', 'the name by which the configuration refers to it')
    .addOption(
      new Option('--usage <usage>', 'its only permitted use').choices(keyUsages).makeOptionMandatory(),
    )
    .addOption(
      new Option('--algorithm <algorithm>', 'its cipher').choices(['tdes', 'aes']).makeOptionMandatory(),
    )
    .option('--kek <name>', 'the stored key that the input is encrypted under')
    .addOption(new Option('--lmk', "the input is encrypted under the payShield's LMK").conflicts('kek'))
    .option('--kcv <hex>', 'the expected key check value')
    .option('--terminal', 'on a payShield, a terminal key type (TPK, TAK, TMK) instead of a zone key type')
    .option('--replace', 'replace the key that has this name')
    .addHelpText('after', importHelp)
    // The default error for an excess argument could print a key that was given as one.
    .allowExcessArguments()
    .action(async (name, options, { args }) => {
      if (args.length > 1) throw new Error('give only a name; the key is read from standard input')
      await (await loadActions()).importKeyCommand(name, options)
    })
  addStoreCommand(key, 'list', 'list the stored keys and their check values').action(async (options) =>
    (await loadActions()).listKeysCommand(options),
  )
  addStoreCommand(key, 'delete', 'delete a stored key')
    .argument('<name>', "the key's name")
    .option('--force', 'delete it although the configuration uses it')
    .action(async (name, options) => (await loadActions()).deleteKeyCommand(name, options))

  const hsmSim = program
    .command('hsm-sim')
    .description('run a simulated payShield, for tests only')
    .option('--host <host>', 'where to listen', '127.0.0.1')
    .option(
      '--port <port>',
      'the host command port; 0 picks a free one',
      createIntegerParser(0, 65_535),
      1500,
    )
    .option('--json', 'print the port as JSON')
    .action(async (options) => (await import('./hsm-sim.ts')).serveHsmCommand(options))
  hsmSim
    .command('form-key')
    .description("print a clear test key from standard input under the simulator's LMK, and its KCV")
    .argument('<type>', 'zpk, tpk, zak, tak, zmk, tmk or bdk')
    .action(async (type) => (await import('./hsm-sim.ts')).formKeyCommand(type))
}
