import { dirname, resolve } from 'node:path'
import { isLoopback } from '../runtime/network.ts'
import { readTextFile } from '../runtime/text-file.ts'
import { type ConfigFile, configSchema } from './schema.ts'
import { parseSettings, validateSettings } from './settings-file.ts'

export interface Config extends ConfigFile {
  /** The configuration file. Relative paths start at its directory. */
  readonly path: string
}

/** A PEM header, or a long run of hex or base64. */
const keyMaterialPattern = /-----BEGIN|[0-9a-z+]{32}/i

/** Names the file, the key and the fix. */
export function createConfigError(config: Pick<Config, 'path'>, key: string, problem: string): Error {
  return new Error(`${config.path}: ${key} ${problem}`)
}

/** Returns the result of `read`. If it throws, the error is rethrown with the file, `key` and `fix`. */
export function withConfigKey<Value>(config: Config, key: string, read: () => Value, fix?: string): Value {
  try {
    return read()
  } catch (error) {
    throw createConfigError(
      config,
      key,
      `cannot be used: ${(error as Error).message}${fix ? `; ${fix}` : ''}`,
    )
  }
}

export const resolvePath = (config: Config, path: string): string => resolve(dirname(config.path), path)

export function readConfigFile(config: Config, key: string, path: string): string {
  try {
    return readTextFile(resolvePath(config, path))
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException
    // `message` quotes `path`, which may be a key that was pasted in place of its file's name.
    const cause = keyMaterialPattern.test(path)
      ? `(${code}); give a file's path, not its contents`
      : `(${message})`
    throw createConfigError(config, key, `names a file that cannot be read ${cause}`)
  }
}

export function loadConfig(file: string): Config {
  const path = resolve(file)
  let text: string
  try {
    text = readTextFile(path)
  } catch (error) {
    throw new Error(
      `cannot read the configuration (${(error as Error).message}). "autorizador init" writes one.`,
    )
  }
  return validateConfig(parseSettings(configSchema, text, path), path)
}

export function validateConfig(values: unknown, path: string): Config {
  const content = validateSettings(configSchema, values, path)
  // A PostgreSQL URL may omit its host after the user, which the URL standard does not allow.
  if (content.postgres != null && !URL.canParse(content.postgres.replace('@/', '@localhost/')))
    throw createConfigError(
      { path },
      'postgres',
      'is not a valid URL; percent-encode any #, / or ? in its password',
    )
  if (content.postgres != null && isImplicitlyUnencrypted(content.postgres)) {
    const fix = 'add sslmode=verify-full to the URL, or sslmode=disable on a private network'
    throw createConfigError({ path }, 'postgres', `is not on loopback, and would not be encrypted; ${fix}`)
  }
  if (content.tracing && !URL.canParse(content.tracing.endpoint))
    throw createConfigError(
      { path },
      'tracing.endpoint',
      'is not a valid URL; write one such as http://127.0.0.1:4318',
    )
  return { ...content, path, dataDir: resolve(dirname(path), content.dataDir) }
}

/** True if `postgresUrl` names a remote server, and neither the URL nor `PGSSLMODE` says whether to use TLS. */
function isImplicitlyUnencrypted(postgresUrl: string): boolean {
  const parameters = new URLSearchParams(postgresUrl.split('?')[1])
  if (
    process.env.PGSSLMODE ||
    parameters.entries().some(([name, value]) => name.startsWith('ssl') && value !== '')
  )
    return false
  const host = parameters.get('host') || URL.parse(postgresUrl)?.hostname || process.env.PGHOST || 'localhost'
  const isUnixSocket = /^(\/|%2F)/i.test(host)
  return !isUnixSocket && !isLoopback(host.replace(/^\[|\]$/g, ''))
}
