import js from '@eslint/js'
import globals from 'globals'
import {builtinModules} from 'node:module'
import {dirname, join, relative} from 'node:path'
import typescript from 'typescript-eslint'

/** The folders of src/, from the top down. A file may import from its own folder, and from those in later rows. */
const LAYERS = [
  ['cli'],
  ['cli/output', 'mcp'],
  [''],
  ['api'],
  ['server'],
  ['server/writes', 'server/pages'],
  ['server/access'],
  ['server/http'],
  ['tasks/hand-off', 'workers/lifecycle'],
  ['tasks/structured', 'workers/collection'],
  ['tasks/run', 'workers/helper'],
  ['tasks/state'],
  ['tasks/reuse', 'workers/git'],
  ['tasks/process', 'workers'],
  ['tasks/checkpoints'],
  ['artifacts/cache'],
  ['artifacts/write'],
  ['artifacts/transfer'],
  ['artifacts/health', 'artifacts'],
  ['artifacts/read', 'artifacts/retention'],
  ['artifacts/notes'],
  ['artifacts/names'],
  ['preview'],
  ['redaction'],
  ['store', 'remote', 'files/capture', 'files/restore', 'source/transport', 'source/checkout', 'signing'],
  ['store/gc', 'store/repair', 'remote/repair', 'remote/http', 'remote/bundle', 'files/threads', 'source'],
  ['store/index', 'remote/gc', 'files', 'source/history'],
  ['store/disk', 'remote/layout', 'files/credentials'],
  ['remote/backend'],
  ['objects/regroup'],
  ['objects'],
  ['repository', 'compute'],
  ['platform/network'],
  ['platform/settings'],
  ['platform'],
  ['platform/system'],
  ['format/tasks', 'format/workers'],
  ['format/storage', 'format/signing'],
  ['format/objects'],
  ['format'],
  ['base'],
]
/** These know nothing of each other, wherever their folders stand above. */
const APART = [
  ['store', 'remote', 'files', 'source', 'signing'],
  ['tasks', 'workers'],
]

const SOURCE = join(import.meta.dirname, 'src')
const folderOf = (path) => relative(SOURCE, dirname(path))
const rowOf = (folder) => LAYERS.findIndex((row) => row.includes(folder))

function mayImport(from, to) {
  const [a, b] = [from, to].map((folder) => folder.split('/')[0])
  const areApart = a !== b && APART.some((group) => group.includes(a) && group.includes(b))
  return from === to || (rowOf(from) >= 0 && rowOf(from) < rowOf(to) && !areApart)
}

const importDirection = {
  create: (context) => ({
    'ImportDeclaration, ImportExpression, ExportAllDeclaration, ExportNamedDeclaration[source]'({source}) {
      if (!source.value?.startsWith('.')) return
      const [from, to] = [context.filename, join(dirname(context.filename), source.value)].map(folderOf)
      if (!mayImport(from, to))
        context.report({node: source, message: `src/${from} may not import src/${to}: see LAYERS.`})
    },
  }),
}

const NO_OCLIF = {regex: '^@oclif/', message: 'Only the CLI may.'}
const NO_BUILT_IN = {regex: `^(node:.*|${builtinModules.join('|')})$`, message: '`sfa/verify` must run without Node.'}
const NO_NATIVE_PATH = {regex: '^node:path$', message: 'Paths have `/` on every system: see platform/system/path.ts.'}
const NO_BAG = {
  selector: 'ObjectExpression > SpreadElement > Identifier[name=/^(options|control|how)$/]',
  message: 'Pass each function the options that it uses: see `controlOf`.',
}
const NO_FLAG = {
  selector: 'Literal[value=/(^|[ `])--[a-z]/], TemplateElement[value.raw=/(^|[ `])--[a-z]/]',
  message: 'Lower layers name no flag: see base/advice.ts.',
}
/** `source/` is left out, since it passes flags to Git. */
const LOWER_LAYERS = 'src/{preview,redaction,store,remote,files,signing,objects,repository,compute,platform,format}/**'

export default [
  {ignores: ['dist', 'fixtures', '**/*.wat']},
  js.configs.recommended,
  {languageOptions: {globals: globals.node}},
  ...typescript.configs.strictTypeChecked.map((config) => ({...config, files: ['**/*.ts']})),
  {
    files: ['**/*.ts'],
    languageOptions: {parserOptions: {projectService: true}},
    rules: {
      '@typescript-eslint/restrict-template-expressions': ['error', {allowNumber: true}],
      '@typescript-eslint/no-confusing-void-expression': ['error', {ignoreArrowShorthand: true}],
      '@typescript-eslint/no-unnecessary-condition': ['error', {allowConstantLoopConditions: true}],
      // With noUncheckedIndexedAccess, `!` is how code says that an index is in range.
      '@typescript-eslint/no-non-null-assertion': 'off',
    },
  },
  {files: ['src/**/*.ts'], plugins: {sfa: {rules: {importDirection}}}, rules: {'sfa/importDirection': 'error'}},
  {
    files: ['src/**/*.ts'],
    ignores: ['src/{cli,mcp}/**'],
    rules: {'no-restricted-imports': ['error', {patterns: [NO_OCLIF]}], 'no-restricted-syntax': ['error', NO_BAG]},
  },
  {
    files: ['src/{artifacts,files,source,tasks}/**'],
    // These deal in paths as other programs spell them.
    ignores: ['src/tasks/process/**', 'src/tasks/reuse/{environment,steps}.ts', 'src/tasks/checkpoints/search-keys.ts'],
    rules: {'no-restricted-imports': ['error', {patterns: [NO_OCLIF, NO_NATIVE_PATH]}]},
  },
  {files: [LOWER_LAYERS], rules: {'no-restricted-syntax': ['error', NO_BAG, NO_FLAG]}},
  {
    files: ['src/{format,base}/**'],
    rules: {
      'no-restricted-imports': ['error', {patterns: [NO_OCLIF, NO_BUILT_IN]}],
      'no-restricted-globals': ['error', 'Buffer', 'process'],
    },
  },
  {
    files: ['src/**'],
    ignores: ['src/cli/**'],
    rules: {
      'no-console': 'error',
      'no-restricted-properties': [
        'error',
        ...['exit', 'exitCode', 'stdout', 'stderr'].map((property) => ({
          object: 'process',
          property,
          message: 'The library never prints or exits.',
        })),
      ],
    },
  },
]
